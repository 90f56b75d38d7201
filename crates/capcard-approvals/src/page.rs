//! The page's options, and serving it.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::{fmt, io};

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::from_fn_with_state;
use capcard::audit::AuditSink;
use capcard::store::Store;

use crate::error::PageError;
use crate::single_sign_on::SingleSignOn;
use crate::site::Site;
use crate::{guard, pages};

/// The page on which a store's registered approvers sign in and answer its tickets.
///
/// It needs no card. Until it is given more, it answers only to the names of loopback.
#[must_use]
pub struct ApprovalsPage(Site);

impl ApprovalsPage {
    /// The page for every card in `store`.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self(Site::new(store))
    }

    /// The HTTPS address at which people open it, such as `https://intranet.example/approvals`.
    /// Its host is allowed, and links start with its path.
    pub fn public_url(mut self, url: &str) -> Result<Self, PageError> {
        self.0.addresses.set_public_url(url)?;
        Ok(self)
    }

    /// Also answers requests whose `Host` is this name or address, on any port.
    pub fn allow_host(mut self, host: &str) -> Result<Self, PageError> {
        self.0.addresses.allow_host(host)?;
        Ok(self)
    }

    /// Takes each person's name from `header`, in place of sign-in by token. The proxy that sets
    /// it must send `secret` as `Capcard-Proxy-Secret`, and the name must be a registered one.
    pub fn single_sign_on(mut self, header: &str, secret: &str) -> Result<Self, PageError> {
        self.0.single_sign_on = Some(SingleSignOn::new(header, secret)?);
        Ok(self)
    }

    /// Sends the record of each answer, settlement and suspension to `sink`, and still to the
    /// store if that keeps them.
    pub fn audit(self, sink: impl AuditSink) -> Self {
        Self(self.0.audit(sink))
    }

    /// The routes, for a host to nest under a path of its own server.
    ///
    /// Wrong tokens are counted for each address if that server provides
    /// `ConnectInfo<SocketAddr>`, and otherwise for all together. Tickets of release 0.1 are
    /// listed once [`capcard::Approvals::index_older_tickets`] has run.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let site = Arc::new(self.0);
        pages::routes()
            .layer(DefaultBodyLimit::max(guard::MAX_BODY_BYTES))
            .layer(from_fn_with_state(site.clone(), guard::guard))
            .with_state(site)
    }

    /// Serves plain HTTP on `listener` until the future is dropped. It needs a Tokio runtime.
    pub async fn serve(self, listener: TcpListener) -> io::Result<()> {
        self.0.approvals.index_older_tickets().await.map_err(io::Error::other)?;
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let path = self.0.addresses.public_path().map(str::to_owned);
        let mut router: Router = self.router();
        if let Some(path) = path {
            // Some proxies take the public path off a request, and some leave it on.
            router = Router::new().nest_service(&path, router.clone()).fallback_service(router);
        }
        axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>()).await
    }
}

impl fmt::Debug for ApprovalsPage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("ApprovalsPage");
        out.field("addresses", &self.0.addresses).finish_non_exhaustive()
    }
}
