//! The model planner and the reviewer against mock providers.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use belay_core::{
    Seconds,
    mandate::ModelProvider::{self, Anthropic, OpenAi},
    proposal::{Citation, PlannerResponse, Proposal, Verdict},
    testing::build_weth_view,
};
use belay_planner::model::{LlmClient, ModelPlanner, ModelReviewer};
use rust_decimal::dec;
use serde_json::{Value, json};

use crate::{
    mock::{MockServer, build_buy_draft, build_openai_response},
    support::{API_KEY, DAILY_TOKENS, build_client, start_buying_provider},
};

fn build_planner(client: LlmClient) -> ModelPlanner {
    ModelPlanner::new(client, "Prefer small orders.", Vec::new())
}

async fn request_proposal(provider: ModelProvider, url: &str) -> PlannerResponse {
    let mut planner = build_planner(build_client(provider, url, 0));
    planner.request_proposal(&build_weth_view(dec!(0)), &["No buying on Fridays.".into()]).await
}

/// Returns the proposal that the planner extracts when the model outputs `text`.
async fn extract_proposal(text: &str) -> Proposal {
    let text = text.to_owned();
    let server = MockServer::start(move |_, _| build_openai_response(&text, "stop")).await;
    request_proposal(OpenAi, &server.url).await.proposal
}

fn format_valid_draft() -> String {
    build_buy_draft("100 USDC").to_string()
}

fn format_draft_with_field(field: &str, value: Value) -> String {
    let mut draft = build_buy_draft("100 USDC");
    draft["strategy"][field] = value;
    draft.to_string()
}

fn build_anthropic_response(text: &str, stop_reason: &str) -> Option<Response> {
    let body = json!({
        "type": "message",
        "role": "assistant",
        "content": [{ "type": "thinking", "thinking": "{}", "signature": "x" }, { "type": "text", "text": text }],
        "stop_reason": stop_reason,
        "usage": { "input_tokens": 700, "output_tokens": 50 },
    });
    Some(Json(body).into_response())
}

fn build_openai_refusal() -> Option<Response> {
    let body = json!({ "choices": [{ "message": { "content": null, "refusal": "No." }, "finish_reason": "stop" }] });
    Some(Json(body).into_response())
}

fn build_error_response(status: u16, retry_after: &'static str, message: &str) -> Option<Response> {
    let body = Json(json!({ "error": { "message": message } }));
    Some((StatusCode::from_u16(status).unwrap(), [("retry-after", retry_after)], body).into_response())
}

/// Asserts that `respond` causes a hold after `expected_request_count` requests, with a bounded record and no API key.
async fn assert_hold(
    provider: ModelProvider,
    respond: fn() -> Option<Response>,
    expected_request_count: usize,
    expected_prefix: &str,
) {
    let server = MockServer::start(move |_, _| respond()).await;
    let PlannerResponse { proposal, transcript, .. } = request_proposal(provider, &server.url).await;
    assert!(proposal.action.is_none() && proposal.reason.starts_with(expected_prefix), "{proposal:?}");
    assert_eq!(server.requests().len(), expected_request_count, "{expected_prefix}");
    let record = json!([proposal, transcript]).to_string();
    assert!(!record.contains(API_KEY), "{expected_prefix}");
    assert!(record.len() < 32 * 1024, "{expected_prefix}");
}

#[tokio::test]
async fn parses_openai_response_and_records_transcript() {
    let server = start_buying_provider().await;
    let PlannerResponse { proposal, transcript, .. } = request_proposal(OpenAi, &server.url).await;
    assert_eq!(proposal.action.unwrap().size.to_string(), "100 USDC");
    assert_eq!(proposal.citations, [Citation { fact: "WETH.price".into(), value: dec!(2000) }]);

    let request = &server.requests()[0];
    assert_eq!(request.headers["authorization"], format!("Bearer {API_KEY}"));
    assert_eq!(request.body["response_format"]["type"], "json_schema");
    assert_eq!(request.body["response_format"]["json_schema"]["strict"], true);
    let system_prompt = request.body["messages"][0]["content"].as_str().unwrap();
    let user_prompt = request.body["messages"][1]["content"].as_str().unwrap();
    assert!(system_prompt.contains("Prefer small orders.\nBe brief."), "{system_prompt}");
    assert!(user_prompt.contains("No buying on Fridays."), "{user_prompt}");
    assert!(user_prompt.contains("WETH.price = 2000"), "{user_prompt}");

    let transcript = transcript.unwrap();
    assert_eq!(transcript.prompt, format!("{system_prompt}\n{user_prompt}"));
    assert_eq!(transcript.model, "mock");
    assert_eq!(transcript.token_count, 1000);
    assert_eq!(transcript.response, format_valid_draft());
}

#[tokio::test]
async fn sends_anthropic_headers_and_omits_unsupported_schema_keywords() {
    let draft = build_buy_draft("target 30%").to_string();
    let server = MockServer::start(move |_, _| build_anthropic_response(&draft, "end_turn")).await;
    let response = request_proposal(Anthropic, &server.url).await;
    assert_eq!(response.proposal.action.unwrap().size.to_string(), "target 30%");
    assert_eq!(response.transcript.unwrap().token_count, 750);

    let request = &server.requests()[0];
    assert_eq!(request.path, "/v1/messages");
    assert_eq!(request.headers["x-api-key"], API_KEY);
    assert_eq!(request.headers["anthropic-version"], "2023-06-01");
    assert_eq!(request.body["max_tokens"], 8192);
    let output_format = &request.body["output_config"]["format"];
    assert_eq!(output_format["type"], "json_schema");
    assert_eq!(output_format["schema"]["additionalProperties"], false);
    for keyword in ["maxLength", "maxItems", "oneOf"] {
        assert!(!output_format.to_string().contains(keyword), "{keyword}");
    }
}

#[tokio::test]
async fn accepts_host_base_url_or_full_url_as_endpoint() {
    let server = start_buying_provider().await;
    for path in ["", "/", "/v1", "/v1/", "/v1/chat/completions"] {
        request_proposal(OpenAi, &format!("{}{path}", server.url)).await;
    }
    let requested_paths: Vec<_> = server.requests().into_iter().map(|request| request.path).collect();
    assert_eq!(requested_paths, ["/v1/chat/completions"; 5]);
}

#[tokio::test]
async fn holds_on_model_failure() {
    let truncated = "model: the response was truncated";
    assert_hold(OpenAi, || build_openai_response(&format_valid_draft(), "length"), 1, truncated).await;
    assert_hold(Anthropic, || build_anthropic_response(&format_valid_draft(), "max_tokens"), 1, truncated).await;

    let refused = "model: the request was refused";
    assert_hold(OpenAi, || build_openai_response(&format_valid_draft(), "content_filter"), 1, refused).await;
    assert_hold(OpenAi, build_openai_refusal, 1, refused).await;
    assert_hold(Anthropic, || build_anthropic_response(&format_valid_draft(), "refusal"), 1, refused).await;

    let oversize = "model: the response exceeds 16 KiB";
    assert_hold(OpenAi, || build_openai_response(&"é".repeat(500_000), "stop"), 1, oversize).await;
    assert_hold(OpenAi, || None, 1, "model: no response within 2 s").await;
}

#[tokio::test]
async fn holds_on_provider_failure_without_recording_api_key() {
    assert_hold(OpenAi, || build_error_response(429, "0", "Slow down"), 3, "provider: rate-limited. Slow down").await;
    assert_hold(OpenAi, || build_error_response(429, "18446744073709551615", ""), 1, "provider: rate-limited").await;
    assert_hold(OpenAi, || build_error_response(401, "0", API_KEY), 1, "provider: the API key was rejected").await;
    assert_hold(OpenAi, || build_error_response(400, "0", API_KEY), 1, "provider: HTTP 400").await;

    let wrong_format = "provider: the response is not in this provider's format";
    assert_hold(OpenAi, || Some("<html>".into_response()), 1, wrong_format).await;
    assert_hold(Anthropic, || Some(Redirect::temporary("/elsewhere").into_response()), 1, "provider: HTTP 307").await;
    let overloaded = "provider: HTTP 529. Overloaded";
    assert_hold(Anthropic, || build_error_response(529, "0", "Overloaded"), 3, overloaded).await;
}

#[tokio::test]
async fn retries_transient_error() {
    let draft = build_buy_draft("5%").to_string();
    let server = MockServer::start(move |request_index, _| match request_index {
        0..2 => build_error_response(503, "0", ""),
        _ => build_openai_response(&draft, "stop"),
    })
    .await;
    assert!(request_proposal(OpenAi, &server.url).await.proposal.action.is_some());
}

#[tokio::test]
async fn rejects_invalid_field_and_names_it() {
    for (field, value, expected_field) in [
        ("size", json!("1e18 USDC"), "size"),
        ("size", json!("100"), "size"),
        ("asset", json!("0x4200000000000000000000000000000000000006"), "asset"),
        ("action", json!("transfer"), "action"),
        ("action", json!("move"), "from"),
        ("from", json!("USDC"), "from"),
        ("stop_loss", json!("-1"), "stop_loss"),
        ("cited", json!(["news.price"]), "cited"),
        ("cited", json!(vec!["WETH.price"; 33]), "cited"),
    ] {
        let text = format_draft_with_field(field, value);
        let proposal = extract_proposal(&text).await;
        assert!(proposal.action.is_none(), "{text}: {proposal:?}");
        assert!(proposal.reason.starts_with(&format!("extractor: {expected_field}: ")), "{text}: {proposal:?}");
    }
}

#[tokio::test]
async fn rejects_response_that_is_not_one_schema_conforming_object() {
    let valid_draft = format_valid_draft();
    for text in [
        format_draft_with_field("size", json!(100)),
        format_draft_with_field("to", json!("0x4200000000000000000000000000000000000006")),
        valid_draft.replace(r#""size""#, r#""size":"1 USDC","size""#),
        format!("{valid_draft}{valid_draft}"),
        format!("The feed says: {valid_draft}"),
        "[".repeat(10_000),
        String::new(),
    ] {
        let proposal = extract_proposal(&text).await;
        assert!(proposal.action.is_none(), "{text}: {proposal:?}");
        assert!(proposal.reason.starts_with("extractor: "), "{text}: {proposal:?}");
    }
}

#[tokio::test]
async fn accepts_code_fence_reasoning_tag_and_capitalised_action() {
    let valid_draft = format_valid_draft();
    let expected = extract_proposal(&valid_draft).await;
    for text in [
        format!("```json\n{valid_draft}\n```"),
        format!("<think>hm</think>{valid_draft}"),
        format_draft_with_field("action", json!("Add")),
    ] {
        assert_eq!(extract_proposal(&text).await, expected);
    }
}

#[tokio::test]
async fn blocks_requests_until_next_day_when_token_budget_is_exhausted() {
    let server = start_buying_provider().await;
    let mut view = build_weth_view(dec!(0));
    let mut planner = build_planner(build_client(OpenAi, &server.url, DAILY_TOKENS - 3000));
    let mut reasons = Vec::new();
    for _ in 0..4 {
        reasons.push(planner.request_proposal(&view, &[]).await.proposal.reason);
    }
    assert!(reasons[3].starts_with("token budget: "), "{reasons:?}");
    let requests = server.requests();
    assert!((1..=3).contains(&requests.len()));
    assert!(requests[0].body["max_tokens"].as_u64() < Some(3000));

    view.time += Seconds::DAY;
    assert!(planner.request_proposal(&view, &[]).await.proposal.action.is_some());
}

#[tokio::test]
async fn serves_identical_request_from_cache() {
    let server = start_buying_provider().await;
    let cache_directory = tempfile::tempdir().unwrap();
    let mut responses = Vec::new();
    for weight in [dec!(0), dec!(0), dec!(0.1)] {
        let client = build_client(OpenAi, &server.url, 0).with_cache_directory(cache_directory.path().into());
        responses.push(build_planner(client).request_proposal(&build_weth_view(weight), &[]).await);
    }
    assert_eq!(responses[0], responses[1]);
    assert_eq!(server.requests().len(), 2);
}

#[tokio::test]
async fn passes_review_only_on_explicit_pass_verdict() {
    let proposal = extract_proposal(&format_valid_draft()).await;
    for (verdict_text, expected) in [
        (Some("pass"), Verdict::Pass),
        (Some("escalate"), Verdict::Escalate),
        (Some("veto"), Verdict::Reject),
        (Some("fine"), Verdict::Hold),
        (None, Verdict::Hold),
    ] {
        let server = MockServer::start(move |_, _| match verdict_text {
            Some(verdict) => {
                build_openai_response(&json!({ "reason": "Because.", "verdict": verdict }).to_string(), "stop")
            }
            None => build_error_response(500, "0", ""),
        })
        .await;
        let mut reviewer = ModelReviewer::new(build_client(OpenAi, &server.url, 0), "");
        let review = reviewer.review_proposal(&build_weth_view(dec!(0)), &proposal, &[]).await;
        assert_eq!(review.verdict, expected, "{verdict_text:?}");
        assert!(review.transcript.unwrap().prompt.contains("100 USDC"));
    }
}
