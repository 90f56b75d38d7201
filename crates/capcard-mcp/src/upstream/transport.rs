//! The connection to a server on standard streams. Junk is skipped, and an answer that cannot be
//! read fails its request at once.

use std::collections::{HashSet, VecDeque};
use std::io;

use capcard::internal::clip;
use rmcp::RoleClient;
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, CustomResult, ErrorCode, ErrorData, JsonRpcMessage,
    RequestId, ServerJsonRpcMessage, ServerResult,
};
use rmcp::transport::Transport;
use tokio::process::ChildStdout;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::process::Pipes;
use crate::log;
use crate::wire::{Envelope, Frame, Line, Lines, Outbox};

/// Marks an error as this side's: the server answered, but nobody can tell what.
pub(super) const UNREADABLE: ErrorCode = ErrorCode(-31_999);

const JUNK_WARNINGS: usize = 3;
/// The largest message that is not a result or an error.
const SMALL_MESSAGE_BYTES: usize = 1 << 20;

pub(super) struct ProcessTransport {
    lines: Lines<ChildStdout>,
    outbox: Outbox,
    writer: JoinHandle<io::Result<()>>,
    gone: watch::Receiver<()>,
    ready: VecDeque<ServerJsonRpcMessage>,
    /// The requests whose results rmcp reads. The others' stay plain JSON, which is faster.
    handshakes: HashSet<RequestId>,
    junk_lines: usize,
}

impl ProcessTransport {
    pub(super) fn new(pipes: Pipes) -> Self {
        let (outbox, writer) = Outbox::new(pipes.input);
        Self {
            lines: Lines::new(pipes.output),
            outbox,
            writer,
            gone: pipes.gone,
            ready: VecDeque::new(),
            handshakes: HashSet::new(),
            junk_lines: 0,
        }
    }

    fn read_line(&mut self, line: Line) {
        match line {
            Line::Whole(line) => match Frame::of(&line) {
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
        let (id, method) = match Envelope::parse(text) {
            Ok(envelope) => match self.decode(&envelope, text) {
                Some(message) => return self.ready.push_back(message),
                None => (envelope.id, envelope.method),
            },
            Err(junk) => (junk.outline.id, junk.outline.method),
        };
        self.note_junk(text);
        // An `id` alone does not make it an answer, since a log line may have one.
        let is_answer = method.is_none() && memchr::memmem::find(text, b"\"jsonrpc\"").is_some();
        self.fail(id.filter(|_| is_answer));
    }

    fn decode(&mut self, envelope: &Envelope<'_>, text: &[u8]) -> Option<ServerJsonRpcMessage> {
        match (&envelope.id, envelope.result) {
            (Some(id), Some(result)) if !self.handshakes.remove(id) => {
                let result = CustomResult(serde_json::from_str(result.get()).ok()?);
                Some(JsonRpcMessage::response(ServerResult::CustomResult(result), id.clone()))
            }
            _ if envelope.method.is_some() && text.len() > SMALL_MESSAGE_BYTES => None,
            _ => serde_json::from_slice(text).ok(),
        }
    }

    fn fail(&mut self, id: Option<RequestId>) {
        if id.is_some() {
            self.ready.push_back(JsonRpcMessage::error(ErrorData::new(UNREADABLE, "", None), id));
        }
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
        if let JsonRpcMessage::Request(message) = &message
            && let ClientRequest::InitializeRequest(_) | ClientRequest::DiscoverRequest(_) =
                message.request
        {
            self.handshakes.insert(message.id.clone());
        }
        std::future::ready(self.outbox.send(&message))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            if let Some(message) = self.ready.pop_front() {
                return Some(message);
            }
            let line = tokio::select! {
                biased;
                _ = self.gone.changed() => return None,
                line = self.lines.next() => line.ok()??,
            };
            self.read_line(line);
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.outbox.close();
        // A cancellation that is still queued gets its turn.
        tokio::task::yield_now().await;
        Ok(())
    }
}
