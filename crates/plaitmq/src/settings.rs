//! The settings of `serve`. A flag beats an environment variable, which beats the file.

use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use ipnet::IpNet;
use plaitmq_broker::Access;
use plaitmq_engine::{Config, Retention};
use plaitmq_message::{Format, Message, Name, Value};
use serde::Deserialize;

const DEFAULT_DATA_DIR: &str = "plaitmq-data";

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
}

pub struct Settings {
    pub data_dir: PathBuf,
    pub port_offset: i16,
    pub access: Access,
    pub engine: Config,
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
        Ok(Settings {
            data_dir,
            port_offset: given.port_offset.or(file.port_offset).unwrap_or(0),
            access: Access {
                bind: given.bind.or(file.bind).unwrap_or(Ipv4Addr::LOCALHOST.into()),
                anonymous_networks: given.allow_anonymous.or(file.allow_anonymous).unwrap_or_default(),
            },
            engine: Config {
                hosts: given.virtual_host.or(file.virtual_host).unwrap_or_default(),
                read_properties,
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
    toml::from_str(&text).with_context(|| format!("bad setting in {}", path.display()))
}

/// Only AMQP's messages reach an exchange that looks at properties.
fn read_properties<'a>(message: &Message<'a>, visit: &mut dyn FnMut(Name<'a>, Value<'a>)) {
    if message.format == Format::Amqp {
        plaitmq_amqp::read_properties(message, visit);
    }
}
