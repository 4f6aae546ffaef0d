//! The settings of `serve`. A flag beats an environment variable, which beats the file.

use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytesize::ByteSize;
use ipnet::IpNet;
use plaitmq_broker::Access;
use plaitmq_engine::{Config, Policy, Retention};
use plaitmq_message::Readers;
use plaitmq_rocketmq::Advertised;
use serde::Deserialize;

const DEFAULT_DATA_DIR: &str = "plaitmq-data";
const DEFAULT_DELAY_LEVELS: &str = "1s 5s 10s 30s 1m 2m 3m 4m 5m 6m 7m 8m 9m 10m 20m 30m 1h 2h";
const DEFAULT_CHECK_INTERVAL: Duration = Duration::from_secs(30);
const READERS: Readers = Readers {
    amqp: plaitmq_amqp::READER,
    openwire: plaitmq_openwire::READER,
    rocketmq: plaitmq_rocketmq::READER,
    jms_dead_letter: plaitmq_openwire::read_foreign_dead_letter,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    given: Given,
}

/// The settings that lead to the data directory.
#[derive(clap::Args)]
pub struct Place {
    /// A TOML file of settings, named like the flags of `serve`
    #[arg(long, env = "PLAITMQ_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where messages are kept [default: plaitmq-data]
    #[arg(long, env = "PLAITMQ_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

/// What one source says.
#[derive(clap::Args, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Given {
    #[arg(skip)]
    data_dir: Option<PathBuf>,
    /// The IP address to listen on [default: 127.0.0.1]
    #[arg(long, env = "PLAITMQ_BIND", value_name = "ADDR")]
    bind: Option<IpAddr>,
    /// Added to every port, to run beside another broker [default: 0]
    #[arg(long, env = "PLAITMQ_PORT_OFFSET", value_name = "N", allow_negative_numbers = true)]
    port_offset: Option<i16>,
    /// Networks whose clients need no credentials when the broker listens beyond loopback
    #[arg(long, env = "PLAITMQ_ALLOW_ANONYMOUS", value_name = "CIDR", value_delimiter = ',')]
    allow_anonymous: Option<Vec<IpNet>>,
    /// Virtual hosts to create for AMQP clients, beside "/"
    #[arg(long, env = "PLAITMQ_VIRTUAL_HOST", value_name = "NAME", value_delimiter = ',')]
    virtual_host: Option<Vec<String>>,
    /// How long streams keep a message that every known group has consumed [default: 72h]
    #[arg(long, env = "PLAITMQ_STREAM_RETENTION", value_name = "DURATION", value_parser = humantime::parse_duration)]
    #[serde(with = "humantime_serde")]
    stream_retention: Option<Duration>,
    /// Drop a stream's messages at this age, consumed or not
    #[arg(long, env = "PLAITMQ_STREAM_MAX_AGE", value_name = "DURATION", value_parser = humantime::parse_duration)]
    #[serde(with = "humantime_serde")]
    stream_max_age: Option<Duration>,
    /// Drop a partition's oldest messages beyond this size, consumed or not
    #[arg(long, env = "PLAITMQ_STREAM_MAX_PARTITION_SIZE", value_name = "SIZE")]
    stream_max_partition_size: Option<ByteSize>,
    /// Where RocketMQ clients reach the broker port, if it is forwarded [default: where they reached the name server]
    #[arg(long, env = "PLAITMQ_ROCKETMQ_ADVERTISE", value_name = "HOST:PORT")]
    rocketmq_advertise: Option<String>,
    /// The delays of RocketMQ's levels, and so of its retries [default: "1s 5s 10s 30s 1m ... 2h"]
    #[arg(long, env = "PLAITMQ_ROCKETMQ_DELAY_LEVELS", value_name = "DURATIONS")]
    rocketmq_delay_levels: Option<String>,
    /// How often a producer is asked about a half message [default: 30s]
    #[arg(long, env = "PLAITMQ_ROCKETMQ_CHECK_INTERVAL", value_name = "DURATION", value_parser = humantime::parse_duration)]
    #[serde(with = "humantime_serde")]
    rocketmq_check_interval: Option<Duration>,
    #[arg(skip)]
    policy: Vec<Policy>,
}

pub struct Settings {
    pub data_dir: PathBuf,
    pub port_offset: i16,
    pub access: Access,
    pub engine: Config,
    pub rocketmq: plaitmq_rocketmq::Settings,
}

impl Place {
    pub fn data_dir(self) -> Result<PathBuf> {
        Ok(self.read()?.0)
    }

    /// The data directory, and the file's other settings.
    fn read(self) -> Result<(PathBuf, Given)> {
        let mut file = self.config.as_deref().map(read).transpose()?.unwrap_or_default();
        Ok((self.data_dir.or(file.data_dir.take()).unwrap_or(DEFAULT_DATA_DIR.into()), file))
    }
}

impl Args {
    pub fn resolve(self) -> Result<Settings> {
        let (given, (data_dir, file)) = (self.given, self.place.read()?);
        let ms = |duration: Duration| duration.as_millis().try_into().unwrap_or(u64::MAX);
        let levels = given.rocketmq_delay_levels.or(file.rocketmq_delay_levels);
        let levels = levels
            .as_deref()
            .unwrap_or(DEFAULT_DELAY_LEVELS)
            .split_whitespace()
            .map(|level| humantime::parse_duration(level).map(ms));
        let delay_levels_ms: Vec<_> =
            levels.collect::<Result<_, _>>().context("bad rocketmq-delay-levels")?;
        ensure!(!delay_levels_ms.is_empty(), "rocketmq-delay-levels needs at least one duration");
        let advertised =
            given.rocketmq_advertise.or(file.rocketmq_advertise).map(|text| text.parse::<Advertised>());
        Ok(Settings {
            rocketmq: plaitmq_rocketmq::Settings {
                advertised: advertised
                    .transpose()
                    .map_err(|error| anyhow!("bad rocketmq-advertise: {error}"))?,
                delay_levels_ms,
                check_interval_ms: ms(given
                    .rocketmq_check_interval
                    .or(file.rocketmq_check_interval)
                    .unwrap_or(DEFAULT_CHECK_INTERVAL)),
            },
            data_dir,
            port_offset: given.port_offset.or(file.port_offset).unwrap_or(0),
            access: Access {
                bind: given.bind.or(file.bind).unwrap_or(Ipv4Addr::LOCALHOST.into()),
                anonymous_networks: given.allow_anonymous.or(file.allow_anonymous).unwrap_or_default(),
            },
            engine: Config {
                hosts: given.virtual_host.or(file.virtual_host).unwrap_or_default(),
                readers: READERS,
                policies: file.policy,
                retention: Retention {
                    keep_ms: given
                        .stream_retention
                        .or(file.stream_retention)
                        .map_or(Retention::default().keep_ms, ms),
                    age_ms_max: given.stream_max_age.or(file.stream_max_age).map(ms),
                    partition_bytes_max: given
                        .stream_max_partition_size
                        .or(file.stream_max_partition_size)
                        .map(|size| size.as_u64()),
                },
            },
        })
    }
}

fn read(path: &Path) -> Result<Given> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut given: Given =
        toml::from_str(&text).with_context(|| format!("bad setting in {}", path.display()))?;
    for (policy, number) in given.policy.iter_mut().zip(1..) {
        if policy.name.is_empty() {
            policy.name = format!("file-{number}");
        }
        policy.check().with_context(|| format!("bad policy {} in {}", policy.name, path.display()))?;
    }
    Ok(given)
}
