//! The connection to a server on standard streams. Junk is skipped, and an answer that cannot be
//! read fails its request at once.

use std::collections::VecDeque;
use std::io;

use capcard::internal::clip;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::process::ChildStdout;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::decode::{Decoder, unreadable};
use super::process::Pipes;
use crate::log;
use crate::wire::{Frame, Line, Lines, Outbox, mend, pipe};

const JUNK_WARNINGS: usize = 3;

pub(super) struct ProcessTransport {
    lines: Lines<ChildStdout>,
    outbox: Outbox,
    writer: JoinHandle<io::Result<()>>,
    gone: watch::Receiver<()>,
    ready: VecDeque<ServerJsonRpcMessage>,
    decoder: Decoder,
    junk_lines: usize,
}

impl ProcessTransport {
    pub(super) fn new(pipes: Pipes) -> Self {
        pipe::enlarge(&pipes.output);
        let (outbox, writer) = Outbox::new(pipes.input);
        Self {
            lines: Lines::with_capacity(pipe::PIPE_BYTES, pipes.output),
            outbox,
            writer,
            gone: pipes.gone,
            ready: VecDeque::new(),
            decoder: Decoder::default(),
            junk_lines: 0,
        }
    }

    async fn next_line(&mut self) -> Option<Line> {
        tokio::select! {
            biased;
            _ = self.gone.changed() => None,
            line = self.lines.next() => line.ok()?,
        }
    }

    fn read_line(&mut self, line: Line) {
        match line {
            Line::Whole(line) => match Frame::of(mend(&line).as_bytes()) {
                Frame::Blank => {}
                Frame::One(text) => self.read_message(text),
                Frame::Batch(items) => items.into_iter().for_each(|text| self.read_message(text)),
            },
            Line::TooLong(outline) => {
                self.note_junk(b"");
                self.fail(outline.id.filter(|_| outline.method.is_none()));
            }
        }
    }

    fn read_message(&mut self, text: &[u8]) {
        match self.decoder.decode(text) {
            Ok(message) => self.ready.push_back(message),
            Err(junk) => {
                self.note_junk(text);
                self.fail(junk.answers);
            }
        }
    }

    fn fail(&mut self, id: Option<RequestId>) {
        self.ready.extend(id.map(unreadable));
    }

    fn note_junk(&mut self, text: &[u8]) {
        self.junk_lines = self.junk_lines.saturating_add(1);
        if self.junk_lines > JUNK_WARNINGS {
            return;
        }
        // From its first brace on, it may be a tool's output, which a log must not hold.
        let start = text.split(|&byte| byte == b'{').next().unwrap_or_default();
        let start = String::from_utf8_lossy(start);
        let more = if self.junk_lines == JUNK_WARNINGS { " (no more are reported)" } else { "" };
        log::warn(format_args!(
            "skipped a line of the server's output that is not MCP, or too long{more}: {}",
            clip(&start, 120)
        ));
    }
}

impl Drop for ProcessTransport {
    /// Closes the server's input, even if it is not reading.
    fn drop(&mut self) {
        self.writer.abort();
    }
}

impl Transport<RoleClient> for ProcessTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.decoder.note(&message);
        std::future::ready(self.outbox.send(&message))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            if let Some(message) = self.ready.pop_front() {
                return Some(message);
            }
            let line = self.next_line().await?;
            self.read_line(line);
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.outbox.close();
        // A server answers its open requests as it ends, and would crash on a closed pipe.
        while self.next_line().await.is_some() {}
        Ok(())
    }
}
