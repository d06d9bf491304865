//! Binds a router to a loopback port.

use std::net::{Ipv4Addr, SocketAddr};

use axum::Router;
use eyre::{Result, WrapErr};
use tokio::net::TcpListener;

/// Serves `router` on a background task until the process exits, and returns the bound address.
pub(crate) async fn spawn_server(port: u16, router: Router) -> Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.wrap_err_with(|| format!("cannot listen on port {port}: choose another"))?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(address)
}
