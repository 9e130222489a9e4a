//! Asking whether a host is there, by TCP, ICMP or DNS. The address guard covers each.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, anyhow};
use hickory_resolver::{
    TokioResolver,
    config::{NameServerConfig, ResolveHosts, ResolverConfig},
    net::{NetError, runtime::TokioRuntimeProvider},
    proto::rr::{Name, RecordType},
};
use surge_ping::{ICMP, IcmpPacket, PingIdentifier, PingSequence, SurgeError};

use super::{
    FetchError, Reach, Target,
    address::is_public,
    guard::{NO_PORT, blame, permitted},
};

/// One lost packet is not an outage.
const TRIES: u16 = 3;

async fn within<T>(
    deadline: Duration,
    work: impl Future<Output = Result<T, FetchError>>,
) -> Result<T, FetchError> {
    tokio::time::timeout(deadline, work).await.map_err(|_| no_answer(deadline))?
}

fn no_answer(deadline: Duration) -> FetchError {
    anyhow!("no answer in {} s", deadline.as_secs_f64()).into()
}

/// Opens a TCP connection and closes it again.
pub async fn connect(
    host: &str,
    port: u16,
    reach: &Reach,
    deadline: Duration,
) -> Result<(), FetchError> {
    let connect = async {
        let found = permitted(host, port, reach).await?;
        let found: Vec<_> = found.into_iter().map(|at| SocketAddr::new(at, port)).collect();
        let stream = tokio::net::TcpStream::connect(&found[..]).await;
        stream.map(drop).map_err(|error| blame(&error, anyhow!("{error}")))
    };
    within(deadline, connect).await
}

/// Returns the time of the first echo. It uses a ping socket if it may, and else a raw one.
pub async fn ping(host: &str, reach: &Reach, deadline: Duration) -> Result<Duration, FetchError> {
    let found = within(deadline, permitted(host, NO_PORT, reach)).await?;
    // Many machines have no route for IPv6.
    let address = found.into_iter().min_by_key(IpAddr::is_ipv6).context("it has no address")?;
    let kind = if address.is_ipv4() { ICMP::V4 } else { ICMP::V6 };
    let client = surge_ping::Client::new(&surge_ping::Config::builder().kind(kind).build());
    let client = client.map_err(|error| {
        FetchError::Local(format!(
            "this user may not ping ({}); set the sysctl net.ipv4.ping_group_range to \
             \"0 2147483647\", give Lapwing CAP_NET_RAW, or watch a port with tcp://",
            error.kind()
        ))
    })?;
    let mut pinger = client.pinger(address, PingIdentifier(fastrand::u16(..))).await;
    pinger.timeout(deadline / u32::from(TRIES));
    let mut failure = no_answer(deadline);
    for attempt in 0..TRIES {
        match pinger.ping(PingSequence(attempt), &[0; 32]).await {
            Ok((packet, took)) if is_an_echo(&packet) => return Ok(took),
            Ok(_) => failure = anyhow!("the network says that it is unreachable").into(),
            Err(SurgeError::Timeout { .. }) => {}
            Err(error) => failure = blame(&error, anyhow!("{error}")),
        }
    }
    Err(failure)
}

fn is_an_echo(packet: &IcmpPacket) -> bool {
    match packet {
        IcmpPacket::V4(packet) => packet.get_icmp_type().0 == 0,
        IcmpPacket::V6(packet) => packet.get_icmpv6_type().0 == 129,
    }
}

/// The records of one type, sorted. With no `server`, the system's are asked.
pub async fn records(
    name: &str,
    kind: RecordType,
    server: Option<(&str, u16)>,
    reach: &Reach,
    deadline: Duration,
) -> Result<Vec<String>, FetchError> {
    // The system's servers know this network's names, which are not for everyone.
    let is_guarded = server.is_none() && !reach.is_owners;
    let private = || FetchError::Refused(format!("{name} is a private name, which is for owners"));
    let address = name.parse::<IpAddr>().ok();
    if is_guarded && Target::new(name, NO_PORT).is_local() {
        return Err(private());
    }
    let ask = async {
        let question =
            address.map_or_else(|| Name::from_ascii(format!("{name}.")), |it| Ok(it.into()));
        let question = question.context("it is not a name")?;
        let found = resolver(server, reach, deadline).await?.lookup(question, kind).await;
        found.map_err(|error| match error {
            _ if error.is_nx_domain() => anyhow!("there is no name {name} (NXDOMAIN)").into(),
            _ if error.is_no_records_found() => anyhow!("{name} has no {kind} record").into(),
            NetError::Timeout => no_answer(deadline),
            _ => blame(&error, anyhow!("the DNS server failed: {error}")),
        })
    };
    let found = within(deadline, ask).await?;
    let records =
        || found.answers().iter().filter(|it| it.record_type() == kind).map(|it| &it.data);
    if is_guarded && records().filter_map(|it| it.ip_addr()).any(|it| !is_public(it)) {
        return Err(private());
    }
    let mut lines: Vec<String> = records().map(ToString::to_string).collect();
    lines.sort();
    Ok(Some(lines)
        .filter(|it| !it.is_empty())
        .with_context(|| format!("{name} has no {kind} record"))?)
}

async fn resolver(
    server: Option<(&str, u16)>,
    reach: &Reach,
    deadline: Duration,
) -> Result<TokioResolver, FetchError> {
    let unusable = |error: NetError| FetchError::Local(format!("no DNS server is set up: {error}"));
    let mut builder = match server {
        None => TokioResolver::builder_tokio().map_err(unusable)?,
        Some((host, port)) => {
            let at = |address| {
                let mut server = NameServerConfig::udp_and_tcp(address);
                server.connections.iter_mut().for_each(|connection| connection.port = port);
                server
            };
            let servers = permitted(host, port, reach).await?.into_iter().map(at).collect();
            let config = ResolverConfig::from_name_servers(servers);
            TokioResolver::builder_with_config(config, TokioRuntimeProvider::default())
        }
    };
    let options = builder.options_mut();
    options.use_hosts_file = ResolveHosts::Never;
    options.cache_size = 0;
    options.timeout = deadline / u32::from(TRIES);
    options.attempts = TRIES.into();
    builder.build().map_err(unusable)
}
