//! Limits and times, as Python gives them.

use std::time::Duration;

use capcard::Limits;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::Value;

pub(crate) fn seconds(name: &str, seconds: f64) -> PyResult<Duration> {
    let bad = |_| PyValueError::new_err(format!("`{name}` must be a number of seconds, from 0"));
    Duration::try_from_secs_f64(seconds).map_err(bad)
}

pub(crate) fn limits(given: &Value) -> PyResult<Limits> {
    let mut limits = Limits::default();
    for (name, value) in given.as_object().into_iter().flatten() {
        let time = || seconds(name, value.as_f64().unwrap_or(-1.0));
        let count = || {
            let count = value.as_u64().and_then(|count| usize::try_from(count).ok());
            count.ok_or_else(|| PyValueError::new_err(format!("`{name}` must be an int, from 0")))
        };
        limits = match name.as_str() {
            "call_bytes" => limits.call_bytes(count()?),
            "call_depth" => limits.call_depth(count()?),
            "result_bytes" => limits.result_bytes(count()?),
            "card_bytes" => limits.card_bytes(count()?),
            "expression_bytes" => limits.expression_bytes(count()?),
            "expression_depth" => limits.expression_depth(count()?),
            "steps" => limits.steps(count()?),
            "lookups" => limits.lookups(count()?),
            "session_bytes" => limits.session_bytes(count()?),
            "session_idle" => limits.session_idle(time()?),
            "handler_time" => limits.handler_time(time()?),
            "lookup_time" => limits.lookup_time(time()?),
            "approver_time" => limits.approver_time(time()?),
            "lock_time" => limits.lock_time(time()?),
            "store_time" => limits.store_time(time()?),
            _ => return Err(PyValueError::new_err(format!("there is no limit `{name}`"))),
        };
    }
    Ok(limits)
}
