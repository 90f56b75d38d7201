//! Webhooks that say when a ticket is opened, approved, rejected or expires.

mod body;
mod signature;

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use capcard::internal::{Notice, NoticeSender};
use capcard::store::{Store, StoreError};
use reqwest::{Client, StatusCode};
use url::{Host, Url};

use self::signature::Secrets;

const LOG_TARGET: &str = "capcard_approvals";

/// How often the queue is looked at.
const POLL: Duration = Duration::from_millis(500);

/// How long a receiver has to answer.
const TIMEOUT: Duration = Duration::from_secs(15);

/// Why a [`Webhook`] could not be set up. It never quotes a URL or a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WebhookError {
    /// The receiver's URL is unusable.
    #[error("the webhook's URL must be a whole http:// or https:// URL")]
    Url,
    /// The page's URL is unusable.
    #[error("the page's URL must be a whole http:// or https:// URL, with no password, `?` or `#`")]
    PageUrl,
    /// A secret is missing or malformed.
    #[error(
        "a webhook's secret is `whsec_` and the base64 of 24 to 64 bytes; separate several with spaces"
    )]
    Secret,
    /// The HTTP client could not be made.
    #[error("cannot set up HTTP for the webhook: {0}")]
    Client(String),
}

/// Sends a store's notices to one receiver, as Standard Webhooks.
#[derive(Clone)]
pub struct Webhook {
    client: Client,
    /// It may be a secret, as chat tools' URLs are.
    url: Url,
    secrets: Secrets,
    page: Url,
    is_chat_text: bool,
}

/// Why a round of sending ended.
enum Stop {
    ForNow,
    ForGood,
}

impl Webhook {
    /// `secret` is one `whsec_…`, or several with spaces between them, each of which signs every
    /// notice. `page_url` is where people reach the page; links start with it.
    pub fn new(
        url: impl AsRef<str>,
        secret: impl AsRef<str>,
        page_url: impl AsRef<str>,
    ) -> Result<Self, WebhookError> {
        let url = web_url(url.as_ref()).ok_or(WebhookError::Url)?;
        let is_plain = |url: &Url| url.password().or(url.query()).or(url.fragment()).is_none();
        let page = web_url(page_url.as_ref()).filter(is_plain).ok_or(WebhookError::PageUrl)?;
        let secrets = Secrets::parse(secret.as_ref()).ok_or(WebhookError::Secret)?;
        Ok(Self { client: client(&url)?, url, secrets, page, is_chat_text: false })
    }

    /// Sends the `{"text": …}` that chat tools' incoming webhooks take, in place of the event.
    #[must_use]
    pub fn chat_text(self) -> Self {
        Self { is_chat_text: true, ..self }
    }

    /// Sends notices until it is dropped. It needs a Tokio runtime, and outlasts a store or a
    /// receiver that is down. After a `410 Gone` it sends no more.
    pub async fn deliver(self, store: Arc<dyn Store>) {
        let mut store_was_up = true;
        loop {
            let round = self.send_due(&store).await;
            match &round {
                Ok(Stop::ForNow) => {}
                Ok(Stop::ForGood) => match std::future::pending::<Infallible>().await {},
                Err(error) if store_was_up => {
                    tracing::warn!(target: LOG_TARGET, %error, "notices wait until the store answers");
                }
                Err(_) => {}
            }
            store_was_up = round.is_ok();
            tokio::time::sleep(POLL).await;
        }
    }

    /// A failure ends the round, so that a receiver that is down is not flooded.
    async fn send_due(&self, store: &Arc<dyn Store>) -> Result<Stop, StoreError> {
        let Some(sender) = NoticeSender::start(Arc::clone(store)).await? else {
            return Ok(Stop::ForNow);
        };
        while let Some(notice) = sender.take().await? {
            let why = match self.send(&notice).await {
                Ok(status) if status.is_success() => {
                    sender.delivered(notice).await?;
                    continue;
                }
                Ok(StatusCode::GONE) => {
                    tracing::error!(target: LOG_TARGET, "the webhook's receiver answered 410 Gone, so no notice is sent until a restart");
                    return Ok(Stop::ForGood);
                }
                Ok(status) if status.is_redirection() => {
                    format!("it answered {status}, and no redirect is followed")
                }
                Ok(status) => format!("it answered {status}"),
                Err(error) => failure(&error),
            };
            let (id, attempt) = (notice.id(), notice.attempts());
            tracing::warn!(target: LOG_TARGET, %id, attempt, "the webhook's receiver did not take a notice, which will be sent again: {why}");
            break;
        }
        Ok(Stop::ForNow)
    }

    async fn send(&self, notice: &Notice) -> reqwest::Result<StatusCode> {
        let link =
            format!("{}/tickets/{}", self.page.as_str().trim_end_matches('/'), notice.ticket());
        let body =
            if self.is_chat_text { body::chat(notice, &link) } else { body::event(notice, &link) };
        let (id, time) = (
            notice.id(),
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs(),
        );
        let request = (self.client.post(self.url.clone()))
            .header("content-type", "application/json")
            .header("webhook-signature", self.secrets.sign(&id, time, &body))
            .header("webhook-id", id)
            .header("webhook-timestamp", time);
        Ok(request.body(body).send().await?.status())
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").field("is_chat_text", &self.is_chat_text).finish_non_exhaustive()
    }
}

fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

fn client(url: &Url) -> Result<Client, WebhookError> {
    // It fails if the program has chosen a provider already, which is then used.
    #[allow(deprecated, reason = "the other provider needs more than a C compiler to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut client = Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .timeout(TIMEOUT)
        .user_agent(concat!("capcard/", env!("CARGO_PKG_VERSION")));
    let is_local = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    if is_local {
        client = client.no_proxy();
    }
    if url.scheme() == "http" {
        // It must work on a machine that has no root certificates.
        client = client.tls_certs_only([]);
    }
    // The client has not seen the URL, so its error cannot quote it.
    client.build().map_err(|error| WebhookError::Client(root_cause(&error).to_string()))
}

fn root_cause<'a>(
    mut error: &'a (dyn std::error::Error + 'static),
) -> &'a (dyn std::error::Error + 'static) {
    while let Some(source) = error.source() {
        error = source;
    }
    error
}

/// The client's own messages quote the URL or its host, so only the kind of a failure is told.
fn failure(error: &reqwest::Error) -> String {
    let system =
        root_cause(error).downcast_ref::<std::io::Error>().filter(|it| it.raw_os_error().is_some());
    match system {
        _ if error.is_timeout() => format!("it did not answer within {TIMEOUT:?}"),
        Some(cause) => cause.kind().to_string(),
        None if error.is_connect() => {
            "no connection was made; check its host's name and its certificate".to_owned()
        }
        None => "it gave no HTTP answer".to_owned(),
    }
}
