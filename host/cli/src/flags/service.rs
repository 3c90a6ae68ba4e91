//! The Service through which Cluster API reaches an extension.

use capi_extension::point_config_at_service;
use capi_management::spawn;

#[derive(clap::Args)]
pub(crate) struct ServiceFlag {
    /// The Service in front of this server, in the pod's namespace. If the ExtensionConfig names it in another
    /// namespace, the server corrects that
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
}

impl ServiceFlag {
    pub(crate) fn is_given(&self) -> bool {
        self.service.is_some()
    }

    pub(crate) fn keep_registered(&self, cluster: &kube::Client, extension: &str) {
        if let Some(service) = self.service.clone() {
            let extension = extension.to_owned();
            spawn(point_config_at_service(cluster.clone(), extension, service));
        }
    }
}
