//! Which addresses belong to the public internet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let special = matches!(
        address.octets(),
        [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..] | [224..=255, ..]
    );
    !(special
        || address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let inner = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
    match address.segments() {
        // NAT64 and 6to4 carry an IPv4 address, which is where the packets end up.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4(inner(high, low))
        }
        // Teredo, other protocol assignments, and documentation.
        [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x3fff, 0..=0xfff, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

/// Proxies with a "fake IP" resolver answer every name from this range.
pub fn is_proxy_placeholder(address: IpAddr) -> bool {
    matches!(address, IpAddr::V4(address) if matches!(address.octets(), [198, 18..=19, ..]))
}

/// Whether the address is on this machine or its network, as far as its spelling shows.
pub fn is_local(url: &Url) -> bool {
    url.host().is_none_or(|host| is_local_host(&host))
}

pub fn is_local_host(host: &Host<impl AsRef<str>>) -> bool {
    const LOCAL: [&str; 6] = ["localhost", "local", "lan", "internal", "home", "arpa"];
    match host {
        Host::Ipv4(address) => !is_public((*address).into()),
        Host::Ipv6(address) => !is_public((*address).into()),
        Host::Domain(name) => {
            let name = name.as_ref().trim_end_matches('.');
            name.rsplit_once('.').is_none_or(|(_, top)| LOCAL.contains(&top))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_public_internet_is_public() {
        let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 127.9.9.9 169.254.169.254 172.16.0.1 \
            172.31.255.255 192.0.0.8 192.168.1.1 198.18.0.1 203.0.113.5 224.0.0.1 255.255.255.255 \
            :: ::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::127.0.0.1 64:ff9b::a00:1 2002:7f00:1:: \
            2001::1 2001:db8::1 fc00::1 fd00:ec2::254 fe80::1 ff02::1";
        for address in private.split(' ') {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        let public = "1.1.1.1 100.128.0.1 172.32.0.1 ::ffff:8.8.8.8 64:ff9b::808:808 2606:4700::1";
        for address in public.split(' ') {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn odd_spellings_of_local_addresses_are_seen_through() {
        for host in ["0x7f.1", "2130706433", "127.1", "[::1]", "localhost.", "nas", "a.b.lan"] {
            assert!(is_local(&format!("http://{host}/").parse().unwrap()), "{host}");
        }
        assert!(!is_local(&"https://example.org/".parse().unwrap()));
    }
}
