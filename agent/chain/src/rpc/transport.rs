//! Adapts [`RpcProvider`] to alloy's transport interface, so that alloy's typed provider has failover and redaction.

use std::task::{Context, Poll};

use alloy::{
    providers::RootProvider,
    rpc::{
        client::RpcClient,
        json_rpc::{ErrorPayload, RequestPacket, Response, ResponsePacket, ResponsePayload, SerializedRequest},
    },
    transports::{TransportError, TransportErrorKind, TransportFut, TransportResult},
};
use serde_json::{json, value::to_raw_value};

use super::{
    message::{RpcError, RpcRequest, RpcResponse},
    provider::RpcProvider,
};

/// The JSON-RPC error code of a revert.
const EXECUTION_REVERTED_CODE: i64 = 3;

/// Sends each packet through [`RpcProvider::send_with_failover`], so a batch stays one round trip.
#[derive(Clone)]
struct FailoverTransport(RpcProvider);

impl tower::Service<RequestPacket> for FailoverTransport {
    type Response = ResponsePacket;
    type Error = TransportError;
    type Future = TransportFut<'static>;

    fn poll_ready(&mut self, _context: &mut Context<'_>) -> Poll<TransportResult<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, packet: RequestPacket) -> Self::Future {
        Box::pin(send_packet(self.0.clone(), packet))
    }
}

async fn send_packet(rpc: RpcProvider, packet: RequestPacket) -> TransportResult<ResponsePacket> {
    let requests = packet.requests().iter().map(convert_request).collect::<TransportResult<Vec<_>>>()?;
    let results = rpc.send_with_failover(&requests).await.result.map_err(TransportErrorKind::custom)?;
    let mut responses = Vec::new();
    for (request, result) in packet.requests().iter().zip(results) {
        responses.push(Response { id: request.id().clone(), payload: convert_response(result)? });
    }
    Ok(match packet {
        RequestPacket::Single(_) => ResponsePacket::Single(responses.remove(0)),
        RequestPacket::Batch(_) => ResponsePacket::Batch(responses),
    })
}

fn convert_request(request: &SerializedRequest) -> TransportResult<RpcRequest> {
    let params = match request.params() {
        Some(params) => serde_json::from_str(params.get()).map_err(TransportError::ser_err)?,
        None => json!([]),
    };
    Ok(RpcRequest { method: request.method_clone(), params })
}

/// Encodes errors so that [`RpcError::from_transport_error`] restores them.
fn convert_response(response: RpcResponse) -> TransportResult<ResponsePayload> {
    Ok(match response.result {
        Ok(value) => ResponsePayload::Success(value),
        Err(RpcError::Reverted(data)) => ResponsePayload::Failure(ErrorPayload {
            code: EXECUTION_REVERTED_CODE,
            message: "execution reverted".into(),
            data: Some(to_raw_value(&data).map_err(TransportError::ser_err)?),
        }),
        Err(RpcError::ErrorResponse { code, message }) => {
            ResponsePayload::Failure(ErrorPayload { code, message: message.into(), data: None })
        }
        Err(error) => return Err(TransportErrorKind::custom(error)),
    })
}

impl RpcProvider {
    /// Returns an alloy provider that sends through this client. Convert its errors with
    /// [`RpcError::from_transport_error`].
    pub(crate) fn to_alloy_provider(&self) -> RootProvider {
        // The flag only sets the interval of alloy's pollers, which are not used.
        let is_local = false;
        RootProvider::new(RpcClient::new(FailoverTransport(self.clone()), is_local))
    }
}

impl RpcError {
    /// Converts the error of a `method` request made through [`RpcProvider::to_alloy_provider`].
    ///
    /// alloy's deserialization errors quote the unredacted response, so their text is discarded.
    pub(crate) fn from_transport_error(method: &'static str, error: TransportError) -> Self {
        match error {
            TransportError::ErrorResp(payload) => match payload.as_revert_data() {
                Some(data) => Self::Reverted(data),
                None => Self::ErrorResponse { code: payload.code, message: payload.message.into_owned() },
            },
            TransportError::Transport(TransportErrorKind::Custom(ref source))
                if let Some(error) = source.downcast_ref::<Self>() =>
            {
                error.clone()
            }
            _ => Self::MalformedResponse(method.into()),
        }
    }
}
