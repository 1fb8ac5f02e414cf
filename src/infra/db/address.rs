//! Reads a Postgres URL. A parameter that Feedgate would not honour is refused, because ignoring a
//! mistyped `sslmode` would send the password in plain text.

use std::collections::BTreeMap;
use std::time::Duration;

use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use url::form_urlencoded;

use super::tls::Tls;

const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Parameters that sqlx reads as libpq does.
const PASSED_ON: [&str; 10] = [
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
    "sslcert",
    "sslkey",
];

/// Parameters that are accepted only with the values that describe what Feedgate does anyway.
const LIMITED: [(&str, &[&str]); 5] = [
    ("channel_binding", &["disable", "prefer"]),
    ("gssencmode", &["disable", "prefer"]),
    ("target_session_attrs", &["any", "primary", "read-write"]),
    ("ssl_min_protocol_version", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("client_encoding", &["UTF8", "utf8"]),
];

/// libpq's variables that bear on security, and the parameter for which each is the default.
const VARIABLES: [(&str, &str); 9] = [
    ("PGSSLMODE", "sslmode"),
    ("PGREQUIRESSL", "requiressl"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGSSLCRL", "sslcrl"),
    ("PGSSLCRLDIR", "sslcrldir"),
    ("PGSSLMINPROTOCOLVERSION", "ssl_min_protocol_version"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGGSSENCMODE", "gssencmode"),
    ("PGREQUIREAUTH", "require_auth"),
];

type Parameters = BTreeMap<String, String>;

/// Where the database is, and how to sign in to it.
pub struct Address {
    /// One entry for each host of the URL.
    pub(super) hosts: Vec<PgConnectOptions>,
    /// For each host.
    pub(super) connect_timeout: Duration,
}

impl Address {
    /// `variable` looks up the environment. An error never repeats a value, which may be a password.
    pub fn parse(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let parts = Parts::of(url.trim())?;
        let mut parameters = Parameters::new();
        for (name, parameter) in VARIABLES {
            if let Some(value) = variable(name) {
                add_parameter(&mut parameters, parameter, &value)
                    .map_err(|cause| format!("{cause} (it comes from {name})"))?;
            }
        }
        for (name, value) in form_urlencoded::parse(parts.query.as_bytes()) {
            add_parameter(&mut parameters, &name, &value)?;
        }

        let default_file = variable("HOME")
            .map(|home| std::path::Path::new(&home).join(".postgresql/root.crt"))
            .filter(|path| path.exists());
        let mode = parameters.remove("sslmode");
        let roots = parameters.remove("sslrootcert");
        let tls = Tls::choose(mode.as_deref(), roots.as_deref(), default_file)?;
        let connect_timeout = match parameters.remove("connect_timeout") {
            Some(text) => parse_seconds(&text)?,
            None => DEFAULT_CONNECT_TIMEOUT,
        };

        let names_a_host = parameters.contains_key("host") || parameters.contains_key("hostaddr");
        if names_a_host && parts.hosts.contains(',') {
            return Err("several hosts cannot be combined with `host` or `hostaddr`".into());
        }
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
        let mut hosts = Vec::new();
        for host in parts.hosts.split(',') {
            // The `url` crate wants a host after a user name, and the parameter replaces this one.
            let host = if host.is_empty() && names_a_host { "localhost" } else { host };
            let url = format!("postgres://{}{host}{}?{query}", parts.credentials, parts.path);
            hosts.push(tls.apply(options_for(&url)?));
        }
        Ok(Self { hosts, connect_timeout })
    }
}

/// `postgres://{credentials}{hosts}{path}?{query}`. The `url` crate cannot read a list of hosts.
struct Parts<'a> {
    /// With the `@` that ends them.
    credentials: &'a str,
    hosts: &'a str,
    path: &'a str,
    query: &'a str,
}

impl<'a> Parts<'a> {
    fn of(url: &'a str) -> Result<Self, String> {
        let rest = url
            .split_once("://")
            .filter(|(scheme, _)| ["postgres", "postgresql"].contains(&&*scheme.to_lowercase()))
            .ok_or("it must start with postgres:// or postgresql://")?
            .1;
        if rest.contains('#') {
            return Err("a `#` must be written as %23".into());
        }
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (credentials, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        Ok(Self { credentials, hosts, path, query })
    }
}

/// Stores a parameter under libpq's name for it, or says why it cannot be honoured.
fn add_parameter(parameters: &mut Parameters, name: &str, value: &str) -> Result<(), String> {
    if let Some((_, accepted)) = LIMITED.iter().find(|(limited, _)| *limited == name) {
        if accepted.contains(&value) {
            return Ok(());
        }
        return Err(format!("{name} is supported only as {}", accepted.join(" or ")));
    }
    let (name, value) = match (name, value) {
        ("ssl", "true") | ("requiressl", "1") => {
            // It must not weaken a stricter mode that came before it.
            if parameters.get("sslmode").is_some_and(|mode| mode.starts_with("verify")) {
                return Ok(());
            }
            ("sslmode", "require")
        }
        ("requiressl", "0") => return Ok(()),
        ("ssl" | "requiressl", _) => return Err(format!("use sslmode instead of {name}")),
        ("sslmode" | "ssl-mode", _) => ("sslmode", value),
        ("sslrootcert" | "ssl-root-cert" | "ssl-ca", _) => ("sslrootcert", value),
        ("host" | "hostaddr" | "port", _) if value.contains(',') => {
            return Err(format!("{name} takes one value; write several hosts as @a:5432,b:5432/"));
        }
        _ if name == "connect_timeout" || PASSED_ON.contains(&name) => (name, value),
        _ if name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter)) => {
            return Err(format!("the parameter `{name}` is not supported"));
        }
        // This may be the end of a password that holds a `?`.
        _ => return Err("a parameter is not understood; is the password percent-encoded?".into()),
    };
    parameters.insert(name.to_owned(), value.to_owned());
    Ok(())
}

fn parse_seconds(text: &str) -> Result<Duration, String> {
    match text.parse() {
        // To libpq this means no limit, but a node must be able to give up on a host.
        Ok(0) => Ok(DEFAULT_CONNECT_TIMEOUT),
        Ok(seconds @ ..=3600) => Ok(Duration::from_secs(seconds)),
        _ => Err("connect_timeout must be a number of seconds, up to 3600".into()),
    }
}

fn options_for(url: &str) -> Result<PgConnectOptions, String> {
    let options = url.parse::<PgConnectOptions>().map_err(|cause| cause.to_string())?;
    // Poolers refuse `extra_float_digits`, and no query here reads a float as text.
    let options = options.disable_statement_logging().extra_float_digits(None);
    Ok(match options.get_application_name() {
        Some(_) => options,
        None => options.application_name("feedgate"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<Address, String> {
        Address::parse(url, |_| None)
    }

    fn mode(address: &Address) -> String {
        format!("{:?}", address.hosts[0].get_ssl_mode())
    }

    #[test]
    fn every_way_of_asking_for_tls_gets_it() {
        for (query, expected) in [
            ("", "Prefer"),
            ("sslmode=allow", "Prefer"),
            ("ssl=true", "Require"),
            ("sslmode=verify-full&ssl=true", "VerifyFull"),
            ("sslrootcert=system", "VerifyFull"),
            ("sslmode=verify-ca", "VerifyFull"),
            ("sslrootcert=ca.pem", "VerifyCa"),
            ("sslmode=require&sslrootcert=ca.pem", "VerifyCa"),
        ] {
            assert_eq!(
                mode(&parse(&format!("postgres://u@h/d?{query}")).unwrap()),
                expected,
                "{query}"
            );
        }
    }

    #[test]
    fn variables_are_defaults_and_are_checked_too() {
        let with = |name: &'static str, value: &'static str, url| {
            Address::parse(url, move |asked| (asked == name).then(|| value.to_owned()))
        };
        assert_eq!(mode(&with("PGSSLMODE", "require", "postgres://h").unwrap()), "Require");
        assert_eq!(
            mode(&with("PGSSLMODE", "require", "postgres://h?sslmode=disable").unwrap()),
            "Disable"
        );
        assert!(with("PGSSLMODE", "requir", "postgres://h").is_err());
        assert!(
            with("PGSSLCRL", "revoked.pem", "postgres://h").err().unwrap().contains("PGSSLCRL")
        );
    }

    #[test]
    fn what_would_not_be_honoured_is_refused_by_name() {
        for (query, named) in [
            ("sslmod=require", "sslmod"),
            ("sslmode=requir", "sslmode"),
            ("ssl=yes", "ssl"),
            ("sslmode=require&sslrootcert=system", "verify-full"),
            ("channel_binding=require", "channel_binding"),
            ("target_session_attrs=standby", "target_session_attrs"),
            ("host=a,b", "host"),
        ] {
            let cause = parse(&format!("postgres://u@h/d?{query}")).err().expect(query);
            assert!(cause.contains(named), "{query}: {cause}");
        }
    }

    #[test]
    fn random_urls_keep_their_hosts_and_no_error_shows_the_password() {
        let mut rng = fastrand::Rng::with_seed(13);
        for _ in 0..1000 {
            let ports = Vec::from_iter((0..rng.usize(1..4)).map(|_| rng.u16(1..)));
            let host =
                |port| format!("{}:{port}", rng.choice(["db", "10.1.2.3", "[::1]"]).unwrap());
            let hosts = Vec::from_iter(ports.iter().map(host)).join(",");
            let mark = rng.choice(["", "%2F", ",", "@", ":", "?", "/", "#", "&"]).unwrap();
            match parse(&format!("postgres://ada:SECRET{mark}SECRET@{hosts}/app?connect_timeout=3"))
            {
                Ok(address) => {
                    assert!(address.hosts.iter().map(|host| host.get_port()).eq(ports));
                    assert!(address.hosts.iter().all(|host| host.get_database() == Some("app")));
                }
                Err(cause) => assert!("?/#".contains(mark) && !cause.contains("SECRET"), "{cause}"),
            }
        }
    }
}
