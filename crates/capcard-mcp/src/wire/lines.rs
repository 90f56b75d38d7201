//! Splits a stream into lines of bounded length.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use super::MESSAGE_BYTES;
use super::skim::{Outline, Skimmer};

#[derive(Debug)]
pub(crate) enum Line {
    Whole(Vec<u8>),
    TooLong(Outline),
}

#[derive(Debug)]
pub(crate) struct Lines<R> {
    input: BufReader<R>,
    partial: Vec<u8>,
    /// Takes over from `partial` once a line is too long.
    overflow: Option<Skimmer>,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub(crate) fn new(input: R) -> Self {
        Self::with_capacity(64 * 1024, input)
    }

    /// Reads up to `bytes` at a time.
    pub(crate) fn with_capacity(bytes: usize, input: R) -> Self {
        let input = BufReader::with_capacity(bytes, input);
        Self { input, partial: Vec::new(), overflow: None }
    }

    /// The next line, or `None` at the end of the stream. Dropping the future loses nothing.
    pub(crate) async fn next(&mut self) -> io::Result<Option<Line>> {
        loop {
            // A flood of short lines must leave other tasks, and deadlines, their turn.
            tokio::task::consume_budget().await;
            let available = self.input.fill_buf().await?;
            if available.is_empty() {
                let unfinished = !self.partial.is_empty() || self.overflow.is_some();
                return Ok(unfinished.then(|| self.take()));
            }
            let newline = memchr::memchr(b'\n', available);
            let (piece, _) = available.split_at(newline.unwrap_or(available.len()));
            if self.overflow.is_some() || self.partial.len() + piece.len() > MESSAGE_BYTES {
                let skimmer = self.overflow.get_or_insert_default();
                skimmer.feed(&std::mem::take(&mut self.partial));
                skimmer.feed(piece);
            } else {
                self.partial.extend_from_slice(piece);
            }
            let read = piece.len() + usize::from(newline.is_some());
            self.input.consume(read);
            if newline.is_some() {
                return Ok(Some(self.take()));
            }
        }
    }

    fn take(&mut self) -> Line {
        match self.overflow.take() {
            Some(skimmer) => Line::TooLong(skimmer.finish()),
            None => Line::Whole(std::mem::take(&mut self.partial)),
        }
    }
}
