//! A TCP proxy on loopback that makes each round trip longer, and limits nothing else.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::channel;
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use tokio_postgres::config::{Config, Host};

use crate::Fallible;

/// Starts a proxy for the server at `url`, and returns the URL that leads through it.
pub(crate) fn start(url: &str, delay: Duration) -> Fallible<String> {
    let config: Config = url.parse()?;
    let ([Host::Tcp(host)], &[port]) = (config.get_hosts(), config.get_ports()) else {
        return Err("the URL must name one host and its port".into());
    };
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let (server, own) = ((host.clone(), port), listener.local_addr()?);
    spawn(move || {
        for client in listener.incoming().flatten() {
            if let Err(error) = TcpStream::connect(&server).and_then(|it| relay(client, it, delay))
            {
                eprintln!("the proxy could not reach the server: {error}");
            }
        }
    });
    Ok(format!(
        "{url}{}host={}&port={}",
        if url.contains('?') { '&' } else { '?' },
        own.ip(),
        own.port()
    ))
}

/// Requests pass at once, and each part of an answer is held back for `delay`.
fn relay(mut client: TcpStream, mut server: TcpStream, delay: Duration) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut requests, mut to_server) = (client.try_clone()?, server.try_clone()?);
    spawn(move || {
        let _ = io::copy(&mut requests, &mut to_server);
        to_server.shutdown(Shutdown::Both)
    });
    let (hold, held) = channel();
    spawn(move || {
        let mut buffer = [0; 16_384];
        while let Ok(length @ 1..) = server.read(&mut buffer) {
            let _ = hold.send((Instant::now() + delay, buffer.split_at(length).0.to_vec()));
        }
    });
    spawn(move || {
        for (due, bytes) in held {
            sleep(due.saturating_duration_since(Instant::now()));
            client.write_all(&bytes)?;
        }
        client.shutdown(Shutdown::Both)
    });
    Ok(())
}
