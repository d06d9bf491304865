//! The console's routes: static files, which contain no data, and the API, which requires a token.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::header::CONTENT_TYPE,
    middleware::from_fn_with_state,
    routing::{get, post},
};
use belay_strategy::FleetMember;
use eyre::Result;

use crate::{
    actions,
    auth::{self, AccessTokens},
    listener::spawn_server,
    state::{ConsoleStrategies, ConsoleStrategy},
    views,
};

const MAX_BODY_BYTES: usize = 16 * 1024;
const SCRIPT_CONTENT_TYPE: &str = "text/javascript; charset=utf-8";
const STATIC_FILES: [(&str, &str, &str); 12] = [
    ("/", "text/html; charset=utf-8", include_str!("../page/index.html")),
    ("/style.css", "text/css; charset=utf-8", include_str!("../page/style.css")),
    ("/icon.svg", "image/svg+xml", include_str!("../page/icon.svg")),
    ("/actions.js", SCRIPT_CONTENT_TYPE, include_str!("../page/actions.js")),
    ("/api.js", SCRIPT_CONTENT_TYPE, include_str!("../page/api.js")),
    ("/chart.js", SCRIPT_CONTENT_TYPE, include_str!("../page/chart.js")),
    ("/decisions.js", SCRIPT_CONTENT_TYPE, include_str!("../page/decisions.js")),
    ("/dom.js", SCRIPT_CONTENT_TYPE, include_str!("../page/dom.js")),
    ("/format.js", SCRIPT_CONTENT_TYPE, include_str!("../page/format.js")),
    ("/main.js", SCRIPT_CONTENT_TYPE, include_str!("../page/main.js")),
    ("/panels.js", SCRIPT_CONTENT_TYPE, include_str!("../page/panels.js")),
    ("/wallet.js", SCRIPT_CONTENT_TYPE, include_str!("../page/wallet.js")),
];

/// Starts serving the console for `members` on loopback `port`, and returns the bound address. `allowed_hosts` are the
/// host names accepted besides loopback's.
pub async fn serve_console(
    port: u16,
    members: Vec<FleetMember>,
    tokens: AccessTokens,
    allowed_hosts: &[String],
) -> Result<SocketAddr> {
    let api = Router::new()
        .route("/fleet", get(views::get_fleet))
        .route("/strategies/{index}", get(views::get_strategy))
        .route("/strategies/{index}/chart", get(views::get_chart))
        .route("/strategies/{index}/ladder", get(views::get_ladder))
        .route("/strategies/{index}/log", get(views::get_log))
        .route("/strategies/{index}/decisions/{number}", get(views::get_decision))
        .route("/strategies/{index}/approvals/{number}", get(views::get_approval_request))
        .route("/strategies/{index}/tell", post(actions::post_command))
        .route("/strategies/{index}/plans", post(actions::post_plan))
        .route("/strategies/{index}/plans/{id}/agreed", post(actions::post_plan_accepted))
        .route("/strategies/{index}/plans/{id}/landed", post(actions::post_plan_confirmed))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(from_fn_with_state(Arc::new(tokens), auth::authenticate_request))
        .with_state(ConsoleStrategies(members.into_iter().map(ConsoleStrategy::new).map(Arc::new).collect()));
    let router =
        STATIC_FILES.into_iter().fold(Router::new().nest("/api", api), |router, (path, content_type, content)| {
            router.route(path, get(([(CONTENT_TYPE, content_type)], content)))
        });
    spawn_server(
        port,
        router.layer(from_fn_with_state(Arc::<[String]>::from(allowed_hosts), auth::enforce_same_origin)),
    )
    .await
}
