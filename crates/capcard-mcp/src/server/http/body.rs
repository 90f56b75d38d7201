//! A response: one JSON message, or a stream of events.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderValue, Response, StatusCode};
use http_body::{Body, Frame, SizeHint};
use tokio::time::{Interval, MissedTickBehavior, interval};

use crate::wire::Queued;

pub(super) const JSON: &str = "application/json";
pub(super) const EVENTS: &str = "text/event-stream";

/// How long a response may be silent. Proxies close silent streams, and only a write shows that a
/// client has gone.
pub(super) const QUIET_TIME: Duration = Duration::from_secs(15);

/// The body of an [`HttpService`](super::HttpService)'s response.
#[derive(Debug)]
pub struct ResponseBody {
    first: Option<Bytes>,
    rest: Option<(Queued, Interval)>,
}

pub(super) fn accepted() -> Response<ResponseBody> {
    let mut response = Response::new(ResponseBody { first: None, rest: None });
    *response.status_mut() = StatusCode::ACCEPTED;
    response
}

pub(super) fn json(status: StatusCode, message: Vec<u8>) -> Response<ResponseBody> {
    let mut response = typed(JSON, ResponseBody { first: Some(message.into()), rest: None });
    *response.status_mut() = status;
    response
}

pub(super) fn events(first: Option<Vec<u8>>, rest: Queued) -> Response<ResponseBody> {
    let mut ticks = interval(QUIET_TIME);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let body = ResponseBody { first: first.as_deref().map(event), rest: Some((rest, ticks)) };
    let mut response = typed(EVENTS, body);
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

fn typed(media_type: &'static str, body: ResponseBody) -> Response<ResponseBody> {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// A bare line break would end the event. In JSON it can only be space between tokens.
fn event(message: &[u8]) -> Bytes {
    let message = message.iter().filter(|byte| !matches!(byte, b'\r' | b'\n'));
    b"data: ".iter().chain(message).chain(b"\n\n").copied().collect()
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let data = match (self.first.take(), &mut self.rest) {
            (None, Some((queued, ticks))) => match queued.poll_next(cx) {
                Poll::Ready(message) => message.as_deref().map(event),
                Poll::Pending => {
                    ready!(ticks.poll_tick(cx));
                    Some(Bytes::from_static(b":\n\n"))
                }
            },
            (first, _) => first,
        };
        if data.is_none() {
            self.rest = None;
        }
        Poll::Ready(data.map(|data| Ok(Frame::data(data))))
    }

    fn size_hint(&self) -> SizeHint {
        match self.rest {
            Some(_) => SizeHint::default(),
            None => SizeHint::with_exact(self.first.as_ref().map_or(0, |it| it.len() as u64)),
        }
    }
}
