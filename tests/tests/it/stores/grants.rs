//! Whoever can write to PostgreSQL's tables can approve, so only those who are meant to can.

use super::bank::*;
use super::fixtures::{check, restore_format_1};
use super::site::Site;

/// Makes roles for one test, and returns the prefix of their names.
pub fn roles(site: &Site, statements: &str) -> String {
    let schema = site.location.rsplit_once("%3D").unwrap().1;
    let usual = "
        DO $$ BEGIN CREATE ROLE anon; EXCEPTION WHEN duplicate_object OR unique_violation THEN END $$;
        CREATE ROLE @_visitor;
        CREATE ROLE @_api LOGIN NOINHERIT IN ROLE @_visitor;
        CREATE ROLE @_team;
        CREATE ROLE @_app LOGIN PASSWORD 'app' IN ROLE @_team;
        CREATE ROLE @_auditor;
        GRANT USAGE ON SCHEMA @ TO PUBLIC;";
    site.sql(&format!("{usual} {statements}").replace('@', schema));
    schema.to_owned()
}

const DEFAULTS: &str =
    "ALTER DEFAULT PRIVILEGES IN SCHEMA @ GRANT ALL ON TABLES TO PUBLIC, anon, @_visitor, @_team";

/// How many of the store's five tables the role can do anything with.
fn tables_open_to(site: &Site, role: &str) -> i64 {
    site.number(&format!(
        "SELECT count(*) FROM pg_class
         WHERE relnamespace = current_schema::regnamespace AND relname LIKE 'capcard%' AND relkind = 'r'
         AND has_table_privilege('{role}', oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER')"
    ))
}

pub fn grant_as_documented(site: &Site, prefix: &str) {
    let blocks = capcard_tests::fences("docs/stores.md");
    let (_, grant) = blocks.iter().find(|(_, text)| text.starts_with("GRANT")).unwrap();
    site.sql(&grant.replace("service", &format!("{prefix}_app")));
}

pub fn as_app(site: &Site, prefix: &str) -> String {
    format!("{}&user={prefix}_app&password=app", site.location)
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn new_tables_are_private_until_a_role_is_granted_them() {
    let site = Site::postgres();
    let prefix = roles(&site, DEFAULTS);
    site.sql("CREATE TABLE orders ()");
    drop(site.open());
    for role in ["public", "anon", &format!("{prefix}_visitor"), &format!("{prefix}_app")] {
        assert_eq!(tables_open_to(&site, role), 0, "{role}");
    }
    assert_eq!(site.number("SELECT has_table_privilege('anon', 'orders', 'SELECT')::int"), 1);
    let refused = capcard_store::open(as_app(&site, &prefix)).unwrap_err().to_string();
    assert!(refused.contains("permission denied"), "{refused}");

    grant_as_documented(&site, &prefix);
    drop(site.open());
    let gate = Bank::default().gate(capcard_store::open(as_app(&site, &prefix)).unwrap());
    assert_eq!(send(&chat(&gate, "s"), pay("a", 1)), "ran");
    assert!(site.log().verify(None).unwrap().is_intact());
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn the_upgrade_shuts_out_visitors_and_keeps_the_team() {
    let site = Site::postgres();
    let prefix = roles(&site, DEFAULTS);
    restore_format_1(&site);
    site.sql(&format!("GRANT SELECT ON capcard_audit TO {prefix}_auditor"));
    assert_eq!(tables_open_to(&site, "anon"), 5);

    // Only the owner can revoke, and no later opening would.
    let refused = capcard_store::open(as_app(&site, &prefix)).unwrap_err().to_string();
    assert!(refused.contains("open the store once as their owner"), "{refused}");
    assert_eq!(site.version(), 1);

    check(&site);
    assert_eq!(["public", "anon"].map(|role| tables_open_to(&site, role)), [0, 0]);
    let open =
        ["visitor", "app", "auditor"].map(|it| tables_open_to(&site, &format!("{prefix}_{it}")));
    assert_eq!(open, [0, 5, 1]);
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn a_second_role_upgrades_tables_that_are_not_open_to_visitors() {
    let site = Site::postgres();
    restore_format_1(&site);
    let prefix = roles(&site, "GRANT ALL ON ALL TABLES IN SCHEMA @ TO @_app");
    capcard_store::open(as_app(&site, &prefix)).unwrap();
    assert_eq!((site.version(), tables_open_to(&site, &format!("{prefix}_app"))), (2, 5));
}
