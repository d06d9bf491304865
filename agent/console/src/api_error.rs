//! The error response of the API.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::json;

pub(crate) type ApiResult<T = serde_json::Value> = Result<Json<T>, ApiError>;

/// Any handler failure. It is sent as status 422 with the message in `error`.
pub(crate) struct ApiError(eyre::Report);

impl<E: Into<eyre::Report>> From<E> for ApiError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (StatusCode::UNPROCESSABLE_ENTITY, Json(json!({ "error": format!("{:#}", self.0) }))).into_response()
    }
}
