//! Opening a port.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
};

use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;

/// The same as tokio's.
const BACKLOG: i32 = 1024;

/// The address `[::]` stands for every interface, over IPv4 and IPv6, as it does in Go.
pub async fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let listener = if address.ip() == Ipv6Addr::UNSPECIFIED {
        listen_everywhere(address).await
    } else {
        TcpListener::bind(address).await
    };
    listener.map_err(|error| io::Error::other(format!("cannot listen on {address}: {error}")))
}

async fn listen_everywhere(address: SocketAddr) -> io::Result<TcpListener> {
    let Ok(socket) = Socket::new(Domain::IPV6, Type::STREAM, None) else {
        // This kernel has no IPv6.
        return TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await;
    };
    // Left alone, this would follow the system's setting net.ipv6.bindv6only.
    socket.set_only_v6(false)?;
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}
