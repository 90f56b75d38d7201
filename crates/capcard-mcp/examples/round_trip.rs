//! Times `read_text_file` on the filesystem server, directly and through `capcard mcp`.
//!
//! Usage, from the repository's top: `round_trip CAPCARD SERVER`. The two take turns, call by
//! call, so that other load on the machine falls on both. The client does next to nothing, which
//! makes the proxy's share as large as it can be.

use std::error::Error;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const WARM_UP: usize = 500;
const CALLS: usize = 3000;
const SIZES: [usize; 2] = [1 << 10, 64 << 10];

struct Server {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    last_id: u64,
}

impl Server {
    fn start(command: &mut Command) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn()?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).ok_or("no pipes")?;
        let output = BufReader::with_capacity(1 << 20, output);
        let mut server = Self { process, input, output, last_id: 0 };
        let info = json!({"name": "round_trip", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info});
        server.request("initialize", &hello)?;
        writeln!(server.input, r#"{{"jsonrpc":"2.0","method":"notifications/initialized"}}"#)?;
        Ok(server)
    }

    /// The response, and the time from writing the request to having read the response's line.
    fn request(&mut self, method: &str, params: &Value) -> Result<(Value, Duration)> {
        self.last_id += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        let (request, mut line) = (format!("{request}\n"), String::new());
        let began = Instant::now();
        self.input.write_all(request.as_bytes())?;
        self.output.read_line(&mut line)?;
        let took = began.elapsed();
        Ok((serde_json::from_str(&line)?, took))
    }

    /// How long its threads have run so far, without its children. Only Linux tells.
    fn cpu_time(&self) -> Option<Duration> {
        let mut total = Duration::ZERO;
        for thread in fs::read_dir(format!("/proc/{}/task", self.process.id())).ok()? {
            let counts = fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?;
            total += Duration::from_nanos(counts.split(' ').next()?.parse().ok()?);
        }
        Some(total)
    }

    fn stop(mut self) -> Result<()> {
        drop(self.input);
        Ok(self.process.wait().map(drop)?)
    }
}

fn percentile(times: &mut [Duration], percent: usize) -> f64 {
    times.select_nth_unstable(times.len() * percent / 100).1.as_secs_f64() * 1e6
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [capcard, server] = arguments.as_slice() else {
        return Err("usage: round_trip CAPCARD SERVER".into());
    };
    let folder = tempfile::tempdir()?;
    let root = folder.path().canonicalize()?;
    let mut proxy = Command::new(capcard);
    proxy.args(["mcp", "cards/mcp-filesystem.json", "--root"]).arg(&root);
    proxy.arg("--").arg(server).arg(&root);
    let mut servers = [Server::start(Command::new(server).arg(&root))?, Server::start(&mut proxy)?];

    println!("file      direct p50/p90 µs  proxied p50/p90 µs  ratio of p50  proxy CPU µs");
    for size in SIZES {
        let (path, text) =
            (root.join("file.txt"), format!("{}\n", "x".repeat(63)).repeat(size / 64));
        fs::write(&path, &text)?;
        let call = json!({"name": "read_text_file", "arguments": {"path": path}});
        let mut times = [Vec::new(), Vec::new()];
        let mut cpu_before = None;
        for round in 0..WARM_UP + CALLS {
            if round == WARM_UP {
                cpu_before = servers[1].cpu_time();
            }
            for (server, times) in servers.iter_mut().zip(&mut times) {
                let (response, took) = server.request("tools/call", &call)?;
                if response.pointer("/result/content/0/text").is_none_or(|read| *read != text) {
                    return Err(format!("the file was not read: {response}").into());
                }
                times.extend((round >= WARM_UP).then_some(took));
            }
        }
        let cpu = match (cpu_before, servers[1].cpu_time()) {
            (Some(before), Some(after)) => {
                (after.saturating_sub(before).as_micros() / CALLS as u128).to_string()
            }
            _ => "-".into(),
        };
        let [direct, proxied] =
            times.map(|mut it| (percentile(&mut it, 50), percentile(&mut it, 90)));
        let (kib, ratio) = (size >> 10, proxied.0 / direct.0);
        println!(
            "{kib:>3} KiB {:>10.0} {:>8.0} {:>10.0} {:>8.0} {ratio:>13.2} {cpu:>13}",
            direct.0, direct.1, proxied.0, proxied.1
        );
    }
    servers.into_iter().try_for_each(Server::stop)
}
