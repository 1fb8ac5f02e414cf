//! The address guard. Tenants choose their webhooks' URLs, so this keeps those from reaching private or
//! local addresses.

use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;

use ipnet::IpNet;
use url::{Host, Url};

use crate::infra::error::{Error, Result};
use crate::limits;

const GLOBAL_UNICAST_V6: &str = "2000::/3";

/// IANA's special-purpose ranges, multicast, and Azure's platform address.
const SPECIAL: [&str; 24] = [
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "168.63.129.16/32",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.0.2.0/24",
    "192.31.196.0/24",
    "192.52.193.0/24",
    "192.88.99.0/24",
    "192.168.0.0/16",
    "192.175.48.0/24",
    "198.18.0.0/15",
    "198.51.100.0/24",
    "203.0.113.0/24",
    "224.0.0.0/4",
    "240.0.0.0/4",
    "2001::/23",
    "2001:db8::/32",
    "2002::/16",
    "2620:4f:8000::/48",
    "3fff::/20",
];

const LOCAL_SUFFIXES: [&str; 8] =
    ["localhost", "local", "localdomain", "internal", "lan", "home", "corp", "arpa"];

#[derive(Debug, Clone, Default)]
pub struct AddressGuard {
    /// Ranges that the operator has exempted. Only these take plain HTTP.
    pub exempt: Vec<IpNet>,
}

#[derive(Debug, thiserror::Error)]
#[error("blocked: the host resolves to no public address")]
pub(super) struct Blocked;

impl AddressGuard {
    /// Checks all that can be checked without DNS. The URL parser has by then turned every other
    /// spelling of an address (`0x7f.1`, `2130706433`) into the plain one.
    pub fn check(&self, text: &str) -> Result<Url> {
        let refuse = |cause: &str| Err(Error::InvalidWebhookUrl(cause.to_owned()));
        if text.len() > limits::URL_BYTES || text.chars().any(char::is_control) {
            return refuse("must be at most 2,048 bytes, with no control characters");
        }
        let url = Url::parse(text).map_err(|cause| Error::InvalidWebhookUrl(cause.to_string()))?;
        if !url.username().is_empty() || url.password().is_some() {
            return refuse("must not hold a user name or password");
        }
        // An IP literal never reaches the resolver, so it is judged here.
        let classify = |address: IpAddr| (self.is_exempt(address), is_public(address));
        let (is_exempt, is_public) = match url.host() {
            Some(Host::Ipv4(address)) => classify(address.into()),
            Some(Host::Ipv6(address)) => classify(address.into()),
            Some(Host::Domain(name)) => (self.may_be_exempt(name), !is_local(name)),
            None => (false, true),
        };
        match url.scheme() {
            "https" | "http" if is_exempt => Ok(url),
            "https" | "http" if !is_public => {
                refuse("must not point at a private, local or reserved address")
            }
            "https" => Ok(url),
            _ => refuse("must be https"),
        }
    }

    fn is_exempt(&self, address: IpAddr) -> bool {
        self.exempt.iter().any(|range| range.contains(&address.to_canonical()))
    }

    /// Whether `name` is a local name that could resolve into an exempt range. The resolver later refuses
    /// any address of such a name that is not exempt.
    fn may_be_exempt(&self, name: &str) -> bool {
        let mut ranges = self.exempt.iter();
        match last_label(name) {
            "localhost" => {
                ["127.0.0.1", "::1"].iter().flat_map(|it| it.parse()).any(|it| self.is_exempt(it))
            }
            _ => is_local(name) && ranges.any(|range| !range.addr().is_loopback()),
        }
    }

    /// Keeps the addresses of a DNS answer that a webhook may connect to.
    pub(super) fn allowed_addresses(
        &self,
        name: &str,
        answer: impl Iterator<Item = SocketAddr>,
    ) -> Result<Vec<SocketAddr>, Blocked> {
        let is_allowed =
            |address: IpAddr| self.is_exempt(address) || (is_public(address) && !is_local(name));
        let allowed: Vec<_> = answer.filter(|address| is_allowed(address.ip())).collect();
        if allowed.is_empty() { Err(Blocked) } else { Ok(allowed) }
    }
}

fn is_public(address: IpAddr) -> bool {
    let range = |text: &str| text.parse::<IpNet>().expect("a valid range");
    static RANGES: LazyLock<[IpNet; 24]> =
        LazyLock::new(|| SPECIAL.map(|text| text.parse().expect("valid")));
    (address.is_ipv4() || range(GLOBAL_UNICAST_V6).contains(&address))
        && !RANGES.iter().any(|range| range.contains(&address))
}

fn last_label(name: &str) -> &str {
    name.trim_end_matches('.').rsplit('.').next().unwrap_or_default()
}

fn is_local(name: &str) -> bool {
    !name.trim_end_matches('.').contains('.') || LOCAL_SUFFIXES.contains(&last_label(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exempting(range: &str) -> AddressGuard {
        AddressGuard { exempt: vec![range.parse().unwrap()] }
    }

    #[test]
    fn every_special_range_is_refused_from_end_to_end() {
        for range in SPECIAL.map(|text| text.parse::<IpNet>().unwrap()) {
            for address in [range.network(), range.broadcast()] {
                let url = format!("https://{}/", SocketAddr::new(address, 443));
                assert!(AddressGuard::default().check(&url).is_err(), "{url}");
            }
        }
    }

    #[test]
    fn other_spellings_and_local_names_are_refused() {
        let hosts = "2130706433 0x7f.1 0177.0.0.1 127.1 %31%32%37.0.0.1 ①②⑦.0.0.1 169.254.169.254. 0 [::] [::1] \
            [::ffff:10.0.0.1] [::ffff:8.8.8.8] [64:ff9b::a00:1] [2002:a00:1::] [fe80::1] [fd00:ec2::254] [ff02::1] \
            localhost LOCALHOST. a.localhost printer.local metadata.google.internal intranet u:p@example.com";
        for host in hosts.split_whitespace() {
            assert!(AddressGuard::default().check(&format!("https://{host}/")).is_err(), "{host}");
        }
        for url in
            ["http://example.com/", "ftp://example.com/", "file:///etc/passwd", "example.com", ""]
        {
            assert!(exempting("127.0.0.0/8").check(url).is_err(), "{url}");
        }
    }

    #[test]
    fn public_addresses_next_to_the_ranges_pass() {
        for host in [
            "example.com",
            "9.255.255.255",
            "100.128.0.0",
            "172.32.0.0",
            "[2606:4700::1]",
            "[2001:200::]",
        ] {
            assert!(
                AddressGuard::default().check(&format!("https://{host}/hook")).is_ok(),
                "{host}"
            );
        }
    }

    #[test]
    fn an_exemption_admits_only_its_own_range() {
        let loopback = exempting("127.0.0.0/8");
        let private = exempting("10.1.0.0/16");
        assert!(
            loopback.check("http://127.0.0.1:9/").is_ok()
                && loopback.check("http://localhost/").is_ok()
        );
        assert!(
            loopback.check("https://10.1.0.1/").is_err()
                && loopback.check("https://db.internal/").is_err()
        );
        assert!(
            private.check("http://10.1.0.1/").is_ok() && private.check("http://receiver/").is_ok()
        );
        assert!(
            private.check("https://10.2.0.1/").is_err()
                && private.check("https://localhost/").is_err()
        );
    }

    #[test]
    fn only_allowed_dns_answers_are_dialled() {
        let allowed_addresses = |guard: AddressGuard, name, answer: &[&str]| {
            let answer = answer.iter().map(|address| SocketAddr::new(address.parse().unwrap(), 0));
            guard
                .allowed_addresses(name, answer)
                .ok()
                .map(|allowed| Vec::from_iter(allowed.iter().map(|it| it.ip().to_string())))
        };
        assert_eq!(
            allowed_addresses(AddressGuard::default(), "a.example", &["169.254.169.254", "::1"]),
            None
        );
        assert_eq!(
            allowed_addresses(AddressGuard::default(), "a.example", &["10.0.0.1", "9.9.9.9"])
                .unwrap(),
            ["9.9.9.9"]
        );
        assert_eq!(
            allowed_addresses(exempting("10.0.0.0/8"), "receiver", &["9.9.9.9", "10.0.0.1"])
                .unwrap(),
            ["10.0.0.1"]
        );
    }
}
