//! Stores, approvals and the audit log.
