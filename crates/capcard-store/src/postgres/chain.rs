//! Giving records their places in the audit chain, without a commit ever waiting for its head.
//!
//! A transaction writes its records to a queue. If the head is free, it also moves the whole queue
//! to the chain. If not, a thread does so shortly after, and until then this process leaves the head
//! alone. So a quiet store has no queue, and a busy one chains many records at a time.
//!
//! The queue is the group `unchained` of `capcard_rows`, so it needs no right that a call lacks. It
//! is in the order of transaction ids, which the server gives at the first write, after every read:
//! a record follows those of each transaction that its own has seen. A row's item is that order
//! backwards, so that new index entries fall among the dead ones and reuse their space.

use tokio_postgres::Row;

use super::connection::{Query, column};

/// Writes the same lines as `Head::append`, and says whether it emptied the queue. The server does
/// it so that the head is never held while a client is slow or gone. A pass is bounded in bytes
/// too, since one that outlasts the time-out would fail again each time.
pub(super) const CHAIN: Query<'static> = (
    r#"
    WITH RECURSIVE head AS MATERIALIZED (
        SELECT seq, hash FROM capcard_audit_head FOR UPDATE SKIP LOCKED
    ), oldest AS MATERIALIZED (
        SELECT item, sum(bytes) OVER (ORDER BY place) - bytes < 1000000 AS fits FROM (
            SELECT item, reverse(item) AS place, octet_length(value) AS bytes FROM capcard_rows
            WHERE grp = 'unchained' AND EXISTS (SELECT FROM head) ORDER BY place LIMIT 1000
        ) AS first
    ), taken AS (
        DELETE FROM capcard_rows
        WHERE grp = 'unchained' AND item = ANY (ARRAY(SELECT item FROM oldest WHERE fits))
        RETURNING item, value
    ), queue AS MATERIALIZED (
        SELECT array_agg(value ORDER BY reverse(item)) AS records FROM taken
    ), links (n, seq, prev, body, hash) AS (
        SELECT 0, seq, '', '', hash FROM head
        UNION ALL
        SELECT n + 1, seq + 1, hash, next, encode(sha256(convert_to(next, 'UTF8')), 'hex')
        FROM links, concat('{"v":1,"seq":', seq + 1, ',"prev":"', hash, '",',
                           (SELECT records FROM queue)[n + 1]) AS next
        WHERE n < (SELECT cardinality(records) FROM queue)
    ), added AS (
        INSERT INTO capcard_audit
        SELECT seq, body || ',"hash":"' || hash || '"}' FROM links WHERE n > 0
    ), moved AS (
        UPDATE capcard_audit_head SET (seq, prev, hash) =
            (SELECT seq, prev, hash FROM links ORDER BY n DESC LIMIT 1)
        WHERE EXISTS (SELECT FROM taken)
    )
    SELECT EXISTS (SELECT FROM head) AND count(*) < 1000 AND bool_and(fits) IS NOT FALSE FROM oldest"#,
    &[],
);

pub(super) const WAIT_FOR_HEAD: Query<'static> =
    ("SELECT seq FROM capcard_audit_head FOR UPDATE", &[]);

/// Whether the answer to [`CHAIN`] says that nothing is left.
pub(super) fn is_complete(answer: &[Row]) -> bool {
    matches!(column(answer, 0), Ok(true))
}
