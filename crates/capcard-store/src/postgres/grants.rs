//! Keeping other roles out of the tables. Whoever can write to them can approve a call.

use super::connection::Connection;
use super::error::PgError;

/// Each grant to another role than the owner: the role, whether this connection can revoke it, and
/// the statement that does. With `$1`, only those that cannot be meant for a team's own processes:
/// to everyone, to the roles that web APIs give their visitors, and by default privileges to a role
/// that no login uses.
const GRANTS: &str = "
    SELECT DISTINCT role, pg_has_role(relowner, 'USAGE'),
           format('REVOKE ALL ON %s FROM %s CASCADE', tables.oid::regclass, role)
    FROM pg_class AS tables, aclexplode(relacl) AS given,
         LATERAL (SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END) AS _ (role)
    WHERE tables.oid = ANY (
            '{capcard_meta, capcard_rows, capcard_locks, capcard_audit, capcard_audit_head}'::regclass[])
      AND grantee <> relowner
      AND CASE
          WHEN NOT $1 OR role IN ('PUBLIC', 'anon', 'anonymous', 'authenticated', 'web_anon') THEN true
          ELSE EXISTS (
                  SELECT FROM pg_default_acl, aclexplode(defaclacl) AS usual
                  WHERE defaclrole = relowner AND defaclnamespace IN (0, relnamespace)
                    AND defaclobjtype = 'r' AND usual.grantee = given.grantee)
              AND NOT EXISTS (
                  SELECT FROM pg_roles AS login
                  WHERE rolcanlogin AND NOT rolsuper AND login.oid <> relowner
                    AND pg_has_role(login.oid, given.grantee, 'USAGE'))
          END";

/// The rights that a call needs and this role lacks.
const MISSING: &str = "
    SELECT privilege || ' on ' || name FROM (VALUES
        ('capcard_meta', '{SELECT}'::text[]),
        ('capcard_rows', '{SELECT, INSERT, UPDATE, DELETE}'),
        ('capcard_locks', '{SELECT, INSERT, UPDATE, DELETE}'),
        ('capcard_audit', '{INSERT}'),
        ('capcard_audit_head', '{SELECT, UPDATE}')
    ) AS needed (name, privileges), unnest(privileges) AS privilege
    WHERE NOT CASE privilege WHEN 'DELETE' THEN has_table_privilege(name, privilege)
                             ELSE has_any_column_privilege(name, privilege) END";

pub(super) async fn check_enough_for_calls(db: &mut Connection) -> Result<(), PgError> {
    let rows = db.query((MISSING, &[])).await?;
    let missing = rows.iter().map(|row| row.try_get(0)).collect::<Result<Vec<&str>, _>>()?;
    if missing.is_empty() {
        return Ok(());
    }
    Err(PgError::refused(&format!("this role lacks {}", missing.join(", "))))
}

/// Takes back what the default privileges gave on tables that this transaction made.
pub(super) async fn revoke_all(db: &mut Connection) -> Result<(), PgError> {
    revoke(db, false).await
}

/// For the tables of schema 1, which took the default privileges. Other grants may be on purpose.
pub(super) async fn revoke_anonymous(db: &mut Connection) -> Result<(), PgError> {
    revoke(db, true).await
}

async fn revoke(db: &mut Connection, only_anonymous: bool) -> Result<(), PgError> {
    for grant in db.query((GRANTS, &[&only_anonymous])).await? {
        if grant.try_get(1)? {
            db.script(grant.try_get(2)?).await?;
        }
    }
    // The server only warns of a grant that it did not revoke, such as one made by a third role.
    match db.query((GRANTS, &[&only_anonymous])).await?.first() {
        Some(grant) => Err(PgError::refused(&format!(
            "its tables are open to {}; revoke that, or open the store once as their owner",
            grant.try_get::<_, &str>(0)?
        ))),
        None => Ok(()),
    }
}
