//! The functions that a host registers, and their type-erased forms.
//!
//! A sync function runs on a thread pool, so that it can be timed out. An async one is polled by
//! the task that called `dispatch`, on whatever runtime that has.

use std::pin::Pin;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, schema_for};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Context, HandlerError, LookupContext};
use crate::{Answer, Ticket};

type Reply<T> = Pin<Box<dyn Future<Output = Result<T, HandlerError>> + Send>>;
pub(super) type ErasedLookup =
    Box<dyn Fn(String, LookupContext) -> Reply<Option<Value>> + Send + Sync>;
pub(crate) type ErasedApprover = Box<dyn Fn(Ticket) -> Reply<Answer> + Send + Sync>;

/// Lives for as long as a sync handler runs, which may be longer than its caller waits.
pub(super) type AliveMarker = Option<Arc<dyn Send + Sync>>;

mod sealed {
    use super::{AliveMarker, Context, ErasedApprover, ErasedLookup, Reply, Value};

    /// Gives `None` for output that is not JSON.
    type Run = Box<dyn Fn(Context, AliveMarker) -> Reply<Option<Value>> + Send + Sync>;

    #[expect(missing_debug_implementations, reason = "it cannot be named outside the crate")]
    pub struct ErasedHandler {
        /// The JSON Schema of its argument type.
        pub(in crate::dispatch) takes: Value,
        pub(in crate::dispatch) is_sync: bool,
        pub(in crate::dispatch) run: Run,
    }

    pub trait Handler<Shape> {
        fn erase(self) -> ErasedHandler;
    }

    pub trait Lookup<Shape> {
        fn erase(self) -> ErasedLookup;
    }

    pub trait Approver<Shape> {
        fn erase(self) -> ErasedApprover;
    }
}

pub(super) use sealed::ErasedHandler;

/// A tool's code: a sync or async function of `()`, `(arguments)` or `(arguments, Context)` that
/// returns `Result<output, HandlerError>`.
///
/// The arguments are any `Deserialize + JsonSchema` type, such as a struct or `serde_json::Value`,
/// and the output is any `Serialize` type. `Shape` is inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a capcard handler",
    note = "a handler takes `()`, `(arguments)` or `(arguments, Context)`, with their types \
            written out, and returns `Result<impl Serialize, HandlerError>` or a future of it",
    note = "the argument type needs `Deserialize` and `JsonSchema`"
)]
pub trait Handler<Shape>: sealed::Handler<Shape> {}

/// Fetches one member of a map-shaped fact: a sync or async function from a `String` key, or from
/// that and a [`LookupContext`], to `Result<Option<member>, HandlerError>`; or a sync one to
/// `Option<member>`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a capcard lookup",
    note = "a lookup takes `(key: String)` or `(key: String, cx: LookupContext)`, and returns \
            `Option<impl Serialize>`, or `Result<Option<impl Serialize>, HandlerError>` or a future of it"
)]
pub trait Lookup<Shape>: sealed::Lookup<Shape> {}

/// Answers on the spot: a sync or async function from a [`Ticket`] to
/// `Result<Answer, HandlerError>`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a capcard approver",
    note = "an approver takes `ticket: Ticket` and returns `Result<Answer, HandlerError>` or a \
            future of it"
)]
pub trait Approver<Shape>: sealed::Approver<Shape> {}

#[diagnostic::do_not_recommend]
impl<F: sealed::Handler<Shape>, Shape> Handler<Shape> for F {}
#[diagnostic::do_not_recommend]
impl<F: sealed::Lookup<Shape>, Shape> Lookup<Shape> for F {}
#[diagnostic::do_not_recommend]
impl<F: sealed::Approver<Shape>, Shape> Approver<Shape> for F {}

pub(crate) fn erase_approver<Shape>(approver: impl Approver<Shape>) -> ErasedApprover {
    approver.erase()
}

fn on_pool<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, HandlerError> + Send + 'static,
) -> Reply<T> {
    let span = tracing::Span::current();
    Box::pin(blocking::unblock(move || span.in_scope(work)))
}

/// The cause is left out, as serde's message would quote the value.
fn arguments<A: DeserializeOwned>(cx: &Context) -> Result<A, HandlerError> {
    let unfit = "the arguments do not fit the handler's type";
    A::deserialize(cx.arguments()).map_err(|_| HandlerError::nothing_happened(unfit).tell_model())
}

fn sync_handler<R: Serialize>(
    takes: Schema,
    handler: impl Fn(Context) -> Result<R, HandlerError> + Send + Sync + 'static,
) -> ErasedHandler {
    let handler = Arc::new(handler);
    let run = move |cx: Context, marker: AliveMarker| {
        let handler = Arc::clone(&handler);
        on_pool(move || {
            let _marker = marker;
            Ok(serde_json::to_value(handler(cx)?).ok())
        })
    };
    ErasedHandler { takes: takes.to_value(), is_sync: true, run: Box::new(run) }
}

fn async_handler<R, Fut>(
    takes: Schema,
    start: impl Fn(Context) -> Result<Fut, HandlerError> + Send + Sync + 'static,
) -> ErasedHandler
where
    R: Serialize,
    Fut: Future<Output = Result<R, HandlerError>> + Send + 'static,
{
    let run = move |cx: Context, _: AliveMarker| -> Reply<Option<Value>> {
        let started = start(cx);
        Box::pin(async { Ok(serde_json::to_value(started?.await?).ok()) })
    };
    ErasedHandler { takes: takes.to_value(), is_sync: false, run: Box::new(run) }
}

macro_rules! handlers {
    ($(($($input:ty),*) $(taking $a:ident)?: |$cx:pat_param| ($($given:expr),*), $as:ty;)*) => {$(
        impl<F, R, $($a)?> sealed::Handler<fn($($input),*) -> R> for F
        where
            F: Fn($($input),*) -> Result<R, HandlerError> + Send + Sync + 'static,
            R: Serialize,
            $($a: DeserializeOwned + JsonSchema,)?
        {
            fn erase(self) -> ErasedHandler {
                sync_handler(schema_for!($as), move |$cx| self($($given),*))
            }
        }

        impl<F, Fut, R, $($a)?> sealed::Handler<(fn($($input),*) -> R,)> for F
        where
            F: Fn($($input),*) -> Fut + Send + Sync + 'static,
            Fut: Future<Output = Result<R, HandlerError>> + Send + 'static,
            R: Serialize,
            $($a: DeserializeOwned + JsonSchema,)?
        {
            fn erase(self) -> ErasedHandler {
                async_handler(schema_for!($as), move |$cx| Ok(self($($given),*)))
            }
        }
    )*};
}

handlers! {
    (): |_| (), Value;
    (A) taking A: |cx| (arguments(&cx)?), A;
    (A, Context) taking A: |cx| (arguments(&cx)?, cx), A;
}

fn member<T: Serialize>(found: Option<T>) -> Result<Option<Value>, HandlerError> {
    Ok(found.map(serde_json::to_value).transpose()?)
}

macro_rules! lookups {
    ($(($($input:ty),*): |$key:ident, $cx:pat_param| ($($given:ident),*);)*) => {$(
        impl<F, T: Serialize> sealed::Lookup<fn($($input),*) -> T> for F
        where
            F: Fn($($input),*) -> Result<Option<T>, HandlerError> + Send + Sync + 'static,
        {
            fn erase(self) -> ErasedLookup {
                sync_lookup(move |$key, $cx| self($($given),*))
            }
        }

        impl<F, T: Serialize> sealed::Lookup<Option<fn($($input),*) -> T>> for F
        where
            F: Fn($($input),*) -> Option<T> + Send + Sync + 'static,
        {
            fn erase(self) -> ErasedLookup {
                sync_lookup(move |$key, $cx| Ok(self($($given),*)))
            }
        }

        impl<F, Fut, T: Serialize> sealed::Lookup<(fn($($input),*) -> T,)> for F
        where
            F: Fn($($input),*) -> Fut + Send + Sync + 'static,
            Fut: Future<Output = Result<Option<T>, HandlerError>> + Send + 'static,
        {
            fn erase(self) -> ErasedLookup {
                Box::new(move |$key, $cx| {
                    let found = self($($given),*);
                    Box::pin(async { member(found.await?) })
                })
            }
        }
    )*};
}

lookups! {
    (String): |key, _| (key);
    (String, LookupContext): |key, cx| (key, cx);
}

fn sync_lookup<T: Serialize>(
    lookup: impl Fn(String, LookupContext) -> Result<Option<T>, HandlerError> + Send + Sync + 'static,
) -> ErasedLookup {
    let lookup = Arc::new(lookup);
    Box::new(move |key, cx| {
        let lookup = Arc::clone(&lookup);
        on_pool(move || member(lookup(key, cx)?))
    })
}

impl<F> sealed::Approver<fn()> for F
where
    F: Fn(Ticket) -> Result<Answer, HandlerError> + Send + Sync + 'static,
{
    fn erase(self) -> ErasedApprover {
        let approver = Arc::new(self);
        Box::new(move |ticket| {
            let approver = Arc::clone(&approver);
            on_pool(move || approver(ticket))
        })
    }
}

impl<F, Fut> sealed::Approver<(fn(),)> for F
where
    F: Fn(Ticket) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<Answer, HandlerError>> + Send + 'static,
{
    fn erase(self) -> ErasedApprover {
        Box::new(move |ticket| Box::pin(self(ticket)))
    }
}
