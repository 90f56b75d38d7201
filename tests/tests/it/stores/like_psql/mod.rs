//! A URL, with its variables, files and certificates, means what it means to `psql`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::site::{Ran, eventually, spawn};

const ROLES: &str = "
    CREATE ROLE app LOGIN PASSWORD 'pa:ss';        CREATE ROLE other LOGIN PASSWORD 'pa:ss';
    CREATE ROLE tls_only LOGIN PASSWORD 'pa:ss';   CREATE ROLE bound LOGIN PASSWORD 'pa:ss';
    CREATE ROLE plain_only LOGIN PASSWORD 'pa:ss'; CREATE ROLE holder LOGIN";

/// Reading the store's version fails with a description of the session, which both clients print.
const STORE: &str = "
    CREATE SCHEMA gate;
    GRANT USAGE ON SCHEMA gate TO PUBLIC;
    CREATE FUNCTION describe() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
        RAISE 'session <%>', (
            SELECT concat_ws(' ', user, current_database(), nullif(current_schema, 'public'),
                coalesce(version, 'plain'), client_dn,
                nullif(nullif(current_setting('application_name'), 'psql'), 'capcard'))
            FROM pg_stat_ssl WHERE pid = pg_backend_pid());
    END $$;
    CREATE TABLE capcard_meta AS SELECT 2 AS version;
    GRANT SELECT ON capcard_meta TO PUBLIC;
    ALTER TABLE capcard_meta ENABLE ROW LEVEL SECURITY;
    CREATE POLICY describe ON capcard_meta USING (describe())";

const PASSWORDS: &str = r"#*:*:*:*:wrong
localhost:*:*:*:wrong
127.0.0.1:{port}:app:app:pa\:ss
*:*:*:other:pa\:ss
*:*:*:*:wrong
";

const SERVICES: &str = "[strict]
sslmode=require
sslrootcert=other.crt

[shop]
# The till's database
host=127.0.0.1
  user=other
dbname=shop
sslmode=disable
[odd]
colour=red
";

/// The server that nothing else uses, and a folder of the clients' files.
struct Comparison {
    server: PathBuf,
    port: String,
    files: TempDir,
}

impl Comparison {
    fn set_up() -> Self {
        let variable = |name| std::env::var(name).expect(name);
        let comparison = Self {
            server: variable("CAPCARD_POSTGRES_CERTIFICATES").into(),
            port: variable("CAPCARD_POSTGRES_COMPARED_PORT"),
            files: tempfile::tempdir().unwrap(),
        };
        comparison.sql("template1", &[STORE]);
        comparison.sql("postgres", &[ROLES, "CREATE DATABASE app", "CREATE DATABASE shop"]);

        let write = |name: &str, bytes: &[u8], mode| {
            let path = comparison.files.path().join(name);
            fs::write(&path, bytes).unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
        };
        for file in fs::read_dir(&comparison.server).unwrap().map(Result::unwrap) {
            let name = file.file_name().into_string().unwrap();
            if name.ends_with(".crt") || name.ends_with(".key") {
                write(&name, &fs::read(file.path()).unwrap(), 0o600);
            }
        }
        write("open-client.key", &fs::read(comparison.server.join("client.key")).unwrap(), 0o644);
        write("passwords", comparison.fill(PASSWORDS).as_bytes(), 0o600);
        write("open-passwords", comparison.fill(PASSWORDS).as_bytes(), 0o640);
        write("services", SERVICES.as_bytes(), 0o600);
        comparison
    }

    fn fill(&self, text: &str) -> String {
        (text.replace("{port}", &self.port).replace("{socket}", self.server.to_str().unwrap()))
            .replace("{verify}", "PGSSLMODE=verify-full PGSSLROOTCERT")
    }

    fn sql(&self, database: &str, statements: &[&str]) -> String {
        let url = self.fill(&format!("postgres://capcard@:{{port}}/{database}?host={{socket}}"));
        let mut psql = Command::new("psql");
        psql.args(["-XqAt", "-v", "ON_ERROR_STOP=1", &url]);
        Ran::of(psql.args(statements.iter().flat_map(|statement| ["-c", statement]))).exits(0).out
    }

    fn configure(&self, settings: &[(&str, &str)]) {
        let alter = |(name, value): &(_, _)| format!("ALTER SYSTEM SET {name} = '{value}'");
        let mut statements: Vec<_> = settings.iter().map(alter).collect();
        statements.push("SELECT pg_reload_conf()".to_owned());
        self.sql("postgres", &Vec::from_iter(statements.iter().map(String::as_str)));
        let (name, value) = settings[0];
        eventually(|| {
            let shown = self.sql("postgres", &[&format!("SHOW {name}")]);
            if shown.trim() == value { Ok(()) } else { Err(shown) }
        });
    }

    fn show_certificate(&self, name: &str) {
        let file = self.server.join(name).display().to_string();
        let (certificate, key) = (format!("{file}.crt"), format!("{file}.key"));
        self.configure(&[("ssl_cert_file", &certificate), ("ssl_key_file", &key)]);
        // The server would go on with the last certificate.
        let log = fs::read_to_string(self.server.join("compared.log")).unwrap();
        assert!(!log.contains("SSL configuration was not reloaded"), "{name}: {log}");
    }

    fn prepare(&self, client: &mut Command, home: &Path, setting: &str) {
        client.env_clear().current_dir(&self.files).env("PATH", std::env::var_os("PATH").unwrap());
        client.env("HOME", home).env("PGSYSCONFDIR", home);
        client.env("PGPORT", &self.port).env("PGPASSWORD", "pa:ss");
        for word in self.fill(setting).split_whitespace() {
            if let Some((name, file)) = word.strip_prefix("~/").and_then(|it| it.split_once('<')) {
                fs::create_dir_all(home.join(".postgresql")).unwrap();
                fs::copy(self.files.path().join(file), home.join(name)).unwrap();
            } else {
                let (name, value) = word.split_once('=').unwrap();
                client.env(name, value);
            }
        }
    }

    /// What the clients said, if it is not what the case expects.
    fn fault(&self, case: &str) -> Option<String> {
        let [expected, setting, url] = case.split('|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            panic!("{case}");
        };
        let (url, home) = (format!("postgres://{}", self.fill(url)), tempfile::tempdir().unwrap());
        let (mut psql, mut capcard) = (Command::new("psql"), capcard_tests::capcard());
        psql.args(["-Xw", "-c", "SELECT version FROM capcard_meta", &url]);
        capcard.args(["prune", "--store", &url]);
        self.prepare(&mut psql, home.path(), setting);
        self.prepare(&mut capcard, home.path(), setting);
        let [psql, capcard] = [spawn(&mut psql), spawn(&mut capcard)].map(|it| Ran::after(it).err);

        let is_refused = |text| session(&capcard).is_none() && capcard.contains(text);
        let is_right = match expected.split_once(": ") {
            Some(("refused", text)) => session(&psql).is_none() && is_refused(text),
            Some(("only psql", text)) => session(&psql).is_some() && is_refused(text),
            Some(("only capcard", got)) => {
                session(&psql).is_none() && session(&capcard) == Some(got)
            }
            _ => [session(&psql), session(&capcard)] == [Some(expected); 2],
        };
        (!is_right).then(|| format!("{case}\n  psql: {psql}  capcard: {capcard}"))
    }
}

fn session(said: &str) -> Option<&str> {
    Some(said.split_once("session <")?.1.split_once('>')?.0)
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn capcard_connects_as_psql_does() {
    let (comparison, mut faults) = (Comparison::set_up(), Vec::new());
    let lines = include_str!("cases.txt").lines();
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
            Some("none") => comparison.configure(&[("ssl", "off")]),
            Some(certificate) => comparison.show_certificate(certificate),
            None => faults.extend(comparison.fault(line)),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
