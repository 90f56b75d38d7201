//! The routes. Only a POST changes anything.

mod filter;
mod history;
mod inbox;
mod operations;
mod parts;
mod request;
mod sign_in;

use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::{MethodRouter, get, post};

use crate::site::Site;

pub(crate) fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/", get(inbox::show))
        .route("/tickets/{id}", get(request::show).post(request::answer))
        .route("/history", get(history::show))
        .route("/operations", get(operations::show))
        .route("/operations/settle", post(operations::settle))
        .route("/operations/suspend", post(operations::suspend))
        .route("/operations/lift", post(operations::lift))
        .route("/sign-in", get(sign_in::show).post(sign_in::sign_in))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/page.css", asset("text/css", include_str!("../../assets/page.css")))
        .route("/page.js", asset("text/javascript", include_str!("../../assets/page.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("../../assets/icon.svg")))
        .fallback(async || StatusCode::NOT_FOUND)
}

fn asset(kind: &'static str, text: &'static str) -> MethodRouter<Arc<Site>> {
    get(move || async move { ([(header::CONTENT_TYPE, format!("{kind}; charset=utf-8"))], text) })
}
