//! The HTTPS port, for the commands that keep running.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use capi_extension::HttpsOptions;

use super::{duration, listen_address};

#[derive(clap::Args)]
pub(crate) struct HttpsFlags {
    /// The address on which to serve HTTPS
    #[arg(long, value_name = "ADDR", value_parser = listen_address, default_value = "127.0.0.1:9443")]
    listen: SocketAddr,
    /// The folder that holds tls.crt and tls.key. A new certificate there is used without a restart
    #[arg(long, value_name = "DIR")]
    cert_dir: PathBuf,
    /// After SIGTERM, keep accepting connections for this long, while the Service stops sending them
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "1s")]
    shutdown_delay: Duration,
}

impl HttpsFlags {
    pub(crate) fn options(&self) -> HttpsOptions {
        HttpsOptions {
            listen: self.listen,
            cert_dir: self.cert_dir.clone(),
            shutdown_delay: self.shutdown_delay,
        }
    }
}
