//! A Streamable HTTP server. Its URL and headers may be secret, so no message holds either.

mod client;
mod status;

use std::collections::HashMap;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use self::client::{HttpClient, root_cause};
use crate::wire::MESSAGE_BYTES;
use crate::{Error, log};

const CONNECT_TIME: Duration = Duration::from_secs(10);
const PARALLEL_REQUESTS: usize = 1024;
/// A shorter header value is no secret, and hiding it would garble messages.
const SECRET_BYTES: usize = 6;

pub(super) struct Endpoint {
    url: Url,
    headers: HashMap<HeaderName, HeaderValue>,
}

impl Endpoint {
    pub(super) fn new(url: &str) -> Result<Self, Error> {
        let url =
            Url::parse(url).map_err(|why| Error::new(format!("the URL is invalid: {why}")))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Error::new("the URL must start with `https://` or `http://`"));
        }
        Ok(Self { url, headers: HashMap::new() })
    }

    pub(super) fn add_header(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let name = HeaderName::try_from(name)
            .map_err(|_| Error::new("a header's name may hold only letters, digits and `-`"))?;
        let mut value = HeaderValue::try_from(value.trim())
            .map_err(|_| Error::new(format!("the header `{name}` holds a control character")))?;
        value.set_sensitive(true);
        if self.headers.insert(name.clone(), value).is_some() {
            return Err(Error::new(format!("the header `{name}` is given twice")));
        }
        if self.url.scheme() == "http" && !self.is_local() {
            log::warn(format_args!("the URL is not https, so `{name}` travels unencrypted"));
        }
        Ok(())
    }

    fn is_local(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
    }

    pub(super) fn transport(&self) -> Result<StreamableHttpClientTransport<HttpClient>, Error> {
        // It fails if the program has chosen a provider already, which is then used.
        #[allow(deprecated, reason = "the other provider needs more than a C compiler to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A redirect would take the headers elsewhere, and it or a retry could repeat a write.
        let mut client = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIME)
            .user_agent(concat!("capcard/", env!("CARGO_PKG_VERSION")));
        if self.is_local() {
            client = client.no_proxy();
        }
        if self.url.scheme() == "http" {
            // It must work on a machine that has no root certificates.
            client = client.tls_certs_only([]);
        }
        let client = client
            .build()
            .map_err(|why| Error::new(format!("cannot set up HTTP: {}", root_cause(&why))))?;
        let config = StreamableHttpClientTransportConfig::with_uri(self.url.as_str())
            .custom_headers(self.headers.clone())
            .max_concurrent_requests(PARALLEL_REQUESTS)
            .max_sse_event_size(MESSAGE_BYTES)
            .reinit_on_expired_session(false);
        Ok(StreamableHttpClientTransport::with_client(HttpClient::new(client), config))
    }

    /// What to redact from anything that the server says, since it may quote the request.
    pub(super) fn secrets(&self) -> Vec<String> {
        let values = self.headers.values().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let tokens = values.filter_map(|value| value.rsplit(' ').next().map(str::to_owned));
        let query = self.url.query_pairs().map(|(_, value)| value.into_owned());
        let all = tokens.chain(query).chain(self.url.password().map(str::to_owned));
        all.filter(|secret| secret.len() >= SECRET_BYTES).collect()
    }
}
