//! The language model that reviews proposals after the guardrails have passed them.

use belay_core::{
    failure::{PlannerError, PlannerErrorKind},
    proposal::{Proposal, ReviewResult, Verdict},
    view::PlannerView,
};
use serde::Deserialize;

use super::{
    client::{LlmClient, LlmResponse},
    prompt,
    provider::LlmRequest,
    structured_output::{add_schema_limits, parse_response},
};
use crate::{
    draft::schema::{SchemaProperty, build_enum_schema, build_object_schema, build_string_schema},
    text::truncate_text,
};

const MAX_REASON_CHARS: usize = 1000;

/// A second model that can only make a verdict stricter.
///
/// Its prompt contains no research, so a prompt injection that misled the planner cannot reach it directly.
pub struct ModelReviewer {
    client: LlmClient,
    guidance: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReviewResponse {
    reason: String,
    verdict: String,
}

impl ModelReviewer {
    /// Creates a reviewer. `guidance` is the mandate's free-text instruction to models.
    pub fn new(client: LlmClient, guidance: &str) -> Self {
        Self { client, guidance: guidance.into() }
    }

    /// Requests a review of `proposal`, and returns [`Verdict::Hold`] on any failure.
    ///
    /// `preferences` are the owner's notes on denied proposals, oldest first.
    pub async fn review_proposal(
        &mut self,
        view: &PlannerView,
        proposal: &Proposal,
        preferences: &[String],
    ) -> ReviewResult {
        let request = self.build_request(view, proposal, preferences);
        let LlmResponse { text, transcript } = self.client.request_completion(&request, view.time).await;
        match text.and_then(|text| parse_review(&text)) {
            Ok(review) => ReviewResult { transcript, ..review },
            Err(error) => ReviewResult { verdict: Verdict::Hold, reason: error.to_string(), transcript },
        }
    }

    fn build_request(&self, view: &PlannerView, proposal: &Proposal, preferences: &[String]) -> LlmRequest {
        let config = self.client.config();
        let sections =
            [prompt::format_preferences(preferences), prompt::format_view(view), prompt::format_proposal(proposal)];
        let schema = build_object_schema([
            SchemaProperty::new("reason", build_string_schema()),
            SchemaProperty::new("verdict", build_enum_schema(&["pass", "escalate", "veto"])),
        ]);
        LlmRequest {
            system_prompt: prompt::build_reviewer_prompt(&self.guidance, &config.prompt),
            user_prompt: sections.concat(),
            schema: add_schema_limits(schema, config.provider),
        }
    }
}

fn parse_review(response: &str) -> Result<ReviewResult, PlannerError> {
    let ReviewResponse { reason, verdict } = parse_response(response)?;
    let verdict = match verdict.to_ascii_lowercase().as_str() {
        "pass" => Verdict::Pass,
        "escalate" => Verdict::Escalate,
        "veto" => Verdict::Reject,
        _ => {
            return Err(PlannerError::new(
                PlannerErrorKind::Extractor,
                "verdict: must be `pass`, `escalate` or `veto`",
            ));
        }
    };
    Ok(ReviewResult { verdict, reason: truncate_text(&reason, MAX_REASON_CHARS), transcript: None })
}
