//! The process's standard streams and stop signals.

use tokio::io::{AsyncRead, AsyncWrite};

use crate::wire::pipe;

type Streams = (Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>);

/// Standard input and output, polled directly where that is possible: handing each message to
/// another thread would cost more than deciding it.
pub(super) fn streams() -> Streams {
    #[cfg(unix)]
    if let Some(streams) = sockets() {
        return streams;
    }
    pipe::enlarge(&std::io::stdout());
    let (input, output) = rmcp::transport::stdio_pipes();
    (Box::new(input), Box::new(output))
}

/// Clients that run on Node.js give their servers sockets, not pipes.
#[cfg(unix)]
fn sockets() -> Option<Streams> {
    use std::os::fd::{AsFd, BorrowedFd};
    use std::os::unix::net::UnixStream;

    let socket = |stream: BorrowedFd<'_>| {
        let socket = UnixStream::from(stream.try_clone_to_owned().ok()?);
        // Only a socket has an address.
        socket.local_addr().ok()?;
        Some(socket)
    };
    let polled = |socket: UnixStream| {
        socket.set_nonblocking(true).ok()?;
        tokio::net::UnixStream::from_std(socket).ok()
    };
    let (input, output) = (socket(std::io::stdin().as_fd())?, socket(std::io::stdout().as_fd())?);
    Some((Box::new(polled(input)?), Box::new(polled(output)?)))
}

/// Catches the signals that ask a process to end, from now on, and resolves at the first.
#[cfg(unix)]
pub(super) fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

/// Resolves at the first Ctrl-C.
#[cfg(windows)]
pub(super) fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
