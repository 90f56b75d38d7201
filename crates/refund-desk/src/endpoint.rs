//! A model behind an OpenAI-compatible endpoint.

use std::env::{self, VarError};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use capcard::wire::{Provider, ResponseError, Turn};
use serde_json::{Value, json};
use ureq::http::{StatusCode, Uri};
use ureq::tls::TlsConfig;

use crate::Fallible;
use crate::agent::Model;

/// It is not `OPENAI_API_KEY`, because that key would then be sent to whichever endpoint is named.
const KEY_VARIABLE: &str = "REFUND_DESK_API_KEY";

const MAX_RESPONSE_BYTES: u64 = 8 << 20;

pub(crate) struct Endpoint {
    client: ureq::Agent,
    url: Uri,
    model: String,
    key: Option<String>,
}

impl Endpoint {
    pub(crate) fn new(base: &str, model: &str, timeout: Duration) -> Fallible<Self> {
        let url = completions_url(base)
            .ok_or("--endpoint is an http or https URL, such as http://localhost:11434/v1")?;
        let key = match env::var(KEY_VARIABLE) {
            Ok(key) => Some(key.trim().to_owned()).filter(|key| !key.is_empty()),
            Err(VarError::NotPresent) => None,
            Err(VarError::NotUnicode(_)) => {
                return Err(format!("{KEY_VARIABLE} is not text").into());
            }
        };
        #[allow(deprecated, reason = "the other crates use ring, and one provider is enough")]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let mut config = ureq::Agent::config_builder()
            .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(crypto).build())
            .timeout_global(Some(timeout))
            .http_status_as_error(false)
            // The conversation goes to the address that was named, and to no other.
            .max_redirects(0);
        if url.host().is_some_and(is_loopback) {
            config = config.proxy(None);
        }
        Ok(Self { client: config.build().new_agent(), url, model: model.to_owned(), key })
    }

    fn post(&self, body: &Value) -> Result<(StatusCode, String), ureq::Error> {
        let mut request = self.client.post(&self.url).content_type("application/json");
        if let Some(key) = &self.key {
            request = request.header("authorization", format!("Bearer {key}"));
        }
        let mut response = request.send(body.to_string())?;
        let text = response.body_mut().with_config().limit(MAX_RESPONSE_BYTES).read_to_string()?;
        Ok((response.status(), text))
    }

    /// A server may quote the key that it refuses.
    fn without_key(&self, text: String) -> String {
        match &self.key {
            Some(key) => text.replace(key, "[key]"),
            None => text,
        }
    }
}

impl Model for Endpoint {
    fn complete(&mut self, messages: &[Value], tools: &[Value]) -> Fallible<Turn> {
        let request = match tools {
            [] => json!({"model": self.model, "messages": messages}),
            _ => json!({"model": self.model, "messages": messages, "tools": tools}),
        };
        let (status, body) =
            self.post(&request).map_err(|why| format!("No answer from the endpoint: {why}"))?;
        let why = match Turn::read(Provider::OpenAi, &body) {
            Ok(turn) if status.is_success() => return Ok(turn),
            Err(ResponseError::Reported(message)) => {
                format!(": {:.500}", self.without_key(message))
            }
            Err(why) if status.is_success() => format!(", but {why}"),
            _ => String::new(),
        };
        let hint = match status {
            StatusCode::UNAUTHORIZED => format!("\nThe key is read from {KEY_VARIABLE}."),
            StatusCode::NOT_FOUND => "\nCheck --model, and whether --endpoint needs /v1.".into(),
            _ => String::new(),
        };
        Err(format!("The endpoint answered {status}{why}{hint}").into())
    }
}

fn completions_url(base: &str) -> Option<Uri> {
    let base: Uri = base.trim().parse().ok()?;
    let scheme = base.scheme_str().filter(|scheme| matches!(*scheme, "http" | "https"))?;
    let path = base.path().trim_end_matches('/').trim_end_matches("/chat/completions");
    let query = base.query().map(|query| format!("?{query}")).unwrap_or_default();
    format!("{scheme}://{}{path}/chat/completions{query}", base.authority()?).parse().ok()
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::completions_url;

    #[test]
    fn a_base_or_a_whole_url_is_taken() {
        for (base, url) in [
            ("https://llm.test", "https://llm.test/chat/completions"),
            ("http://llm.test:8/v1/", "http://llm.test:8/v1/chat/completions"),
            ("https://llm.test/chat/completions?v=2", "https://llm.test/chat/completions?v=2"),
        ] {
            assert_eq!(completions_url(base).unwrap(), url);
        }
        for base in ["", "llm.test:8", "/v1", "ftp://llm.test"] {
            assert_eq!(completions_url(base), None);
        }
    }
}
