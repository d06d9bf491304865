//! The MCP server through which an external agent reads the planner view, submits proposals and queries their status.

use belay_core::{
    Symbol,
    proposal::{DecisionOutcome, Proposal, Verdict},
    view::PlannerView,
};
use eyre::{OptionExt, Result, ensure};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, JsonObject,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
    },
    service::RequestContext,
    transport::async_rw::AsyncRwTransport,
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    draft::{
        DraftProposal,
        schema::{
            FIELD_DESCRIPTIONS, SchemaProperty, build_draft_properties, build_object_schema, build_string_schema,
        },
    },
    text::truncate_text,
};

const MAX_MESSAGE_BYTES: usize = 64 * 1024;
const MAX_REQUEST_ID_LENGTH: usize = 64;
const MAX_ERROR_CHARS: usize = 400;

const SERVER_INSTRUCTIONS: &str =
    "You plan trades for one portfolio. Call view, then propose. You cannot transfer, borrow or approve.";
const VIEW_DESCRIPTION: &str = "\
The portfolio's verified facts with their ages, what may be done now, and recent decisions. \
A fact is cited as `equity`, `gas_cost`, or an asset and a measure: `WETH.price`.";
const PROPOSE_DESCRIPTION: &str =
    "Proposes one trade. The owner's rules answer pass, hold, reject or escalate (to a person).";
const OUTCOME_DESCRIPTION: &str = "Where an earlier proposal stands.";
const REQUEST_ID_DESCRIPTION: &str = "Your own name for one proposal. Repeating it never proposes twice.";

/// The only operations available to an MCP client. The client sees their errors, which must contain no threshold.
pub trait PlannerBackend: Send + Sync + 'static {
    /// Returns the current planner view.
    fn get_view(&self) -> impl Future<Output = Result<PlannerView>> + Send;

    /// Submits `proposal`. If `request_id` was used before, submits nothing and returns the first proposal's status.
    fn submit_proposal(
        &self,
        request_id: &str,
        proposal: Proposal,
    ) -> impl Future<Output = Result<DecisionStatus>> + Send;

    /// Returns the status of the proposal submitted as `request_id`, or `None` if this client never used that id.
    fn get_decision_status(&self, request_id: &str) -> impl Future<Output = Result<Option<DecisionStatus>>> + Send;
}

/// The result of the `propose` and `outcome` tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct DecisionStatus {
    /// The verdict of the risk checks, or `None` until they have run.
    pub verdict: Option<Verdict>,
    /// The execution state of the decision.
    pub outcome: DecisionOutcome,
}

/// Serves MCP on standard input and output until the client disconnects.
///
/// `assets` lists the mandate's assets, the base asset first. `guidance` is appended to the server's instructions.
pub async fn serve_stdio(backend: impl PlannerBackend, assets: &[Symbol], guidance: &str) -> Result<()> {
    let server = McpServer { backend, tools: build_tools(assets), guidance: guidance.into() };
    let transport = AsyncRwTransport::new_server(tokio::io::stdin(), tokio::io::stdout());
    let service = server.serve(transport.with_max_line_length(MAX_MESSAGE_BYTES)).await?;
    service.waiting().await?;
    Ok(())
}

fn build_tools(assets: &[Symbol]) -> Vec<Tool> {
    let read_only = ToolAnnotations::new().read_only(true).idempotent(true);
    let mutating = ToolAnnotations::new().read_only(false).idempotent(true);
    let propose_description = format!("{PROPOSE_DESCRIPTION}\n{FIELD_DESCRIPTIONS}");
    let mut propose_arguments = vec![build_request_id_property()];
    propose_arguments.extend(build_draft_properties(assets, &build_string_schema()));
    vec![
        build_tool("view", VIEW_DESCRIPTION, Vec::new()).annotate(read_only.clone()),
        build_tool("propose", &propose_description, propose_arguments).annotate(mutating),
        build_tool("outcome", OUTCOME_DESCRIPTION, vec![build_request_id_property()]).annotate(read_only),
    ]
}

fn build_tool(name: &'static str, description: &str, arguments: Vec<SchemaProperty>) -> Tool {
    Tool::new(name, description.to_owned(), rmcp::model::object(build_object_schema(arguments)))
}

fn build_request_id_property() -> SchemaProperty {
    SchemaProperty::new("request_id", json!({ "type": "string", "description": REQUEST_ID_DESCRIPTION }))
}

struct McpServer<B> {
    backend: B,
    tools: Vec<Tool>,
    guidance: String,
}

impl<B: PlannerBackend> McpServer<B> {
    async fn handle_view(&self) -> Result<Value> {
        Ok(json!(self.backend.get_view().await?))
    }

    async fn handle_propose(&self, mut arguments: JsonObject) -> Result<Value> {
        let request_id = take_request_id(&mut arguments)?;
        // Precedes validation: a retry must succeed even if the facts that it cites are no longer in the view.
        if let Some(status) = self.backend.get_decision_status(&request_id).await? {
            return Ok(json!(status));
        }
        let draft: DraftProposal = serde_json::from_value(arguments.into())?;
        let view = self.backend.get_view().await?;
        let proposal = draft.into_proposal(&view)?;
        Ok(json!(self.backend.submit_proposal(&request_id, proposal).await?))
    }

    async fn handle_outcome(&self, mut arguments: JsonObject) -> Result<Value> {
        let request_id = take_request_id(&mut arguments)?;
        let status = self.backend.get_decision_status(&request_id).await?;
        Ok(json!(status.ok_or_eyre("request_id: this client has submitted no proposal with that id")?))
    }
}

/// Removes `request_id` from `arguments` and validates it.
fn take_request_id(arguments: &mut JsonObject) -> Result<String> {
    let value = arguments.remove("request_id").unwrap_or_default();
    let request_id = value.as_str().unwrap_or_default();
    let has_valid_length = (1..=MAX_REQUEST_ID_LENGTH).contains(&request_id.len());
    ensure!(
        has_valid_length && request_id.bytes().all(|byte| byte.is_ascii_graphic()),
        "request_id: must be a string of 1 to {MAX_REQUEST_ID_LENGTH} ASCII characters, without spaces"
    );
    Ok(request_id.into())
}

impl<B: PlannerBackend> ServerHandler for McpServer<B> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("belay", env!("CARGO_PKG_VERSION")))
            .with_instructions(format!("{SERVER_INSTRUCTIONS}\n{}", self.guidance))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.clone()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default();
        let result = match &*request.name {
            "view" => self.handle_view().await,
            "propose" => self.handle_propose(arguments).await,
            "outcome" => self.handle_outcome(arguments).await,
            _ => return Err(ErrorData::invalid_params("unknown tool: the tools are view, propose and outcome", None)),
        };
        let tool_result = match result {
            Ok(value) => CallToolResult::structured(value),
            // A tool result, unlike a protocol error, reaches the client's model, which can then correct its call.
            Err(error) => {
                CallToolResult::error(vec![ContentBlock::text(truncate_text(&error.to_string(), MAX_ERROR_CHARS))])
            }
        };
        Ok(tool_result.into())
    }
}
