//! kube-vip's static pod.

use std::net::IpAddr;

use capi_wasm_sdk::{Result, Value, ensure};

/// kube-vip reaches its own machine's API server as `kubernetes`. Some kubelets ignore a static pod's `hostAliases`
/// while their node is not registered, so the pod gets a hosts file instead.
pub(crate) const HOSTS: &str = "127.0.0.1 localhost kubernetes\n";
pub(crate) const HOSTS_PATH: &str = "/etc/kube-vip/hosts";

pub(crate) struct Pod<'a> {
    pub(crate) address: &'a str,
    pub(crate) port: u64,
    pub(crate) interface: Option<&'a str>,
    pub(crate) image: &'a str,
}

impl Pod<'_> {
    pub(crate) fn manifest(&self) -> Result<String> {
        let image = quoted(self.image);
        let environment = self.environment()?;
        Ok(format!(
            "\
apiVersion: v1
kind: Pod
metadata:
  name: kube-vip
  namespace: kube-system
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  containers:
  - name: kube-vip
    image: {image}
    imagePullPolicy: IfNotPresent
    args: [manager]
    env:
{environment}    - {{name: vip_nodename, valueFrom: {{fieldRef: {{fieldPath: spec.nodeName}}}}}}
    securityContext:
      capabilities:
        add: [NET_ADMIN, NET_RAW]
    volumeMounts:
    - {{name: kubeconfig, mountPath: /etc/kubernetes/admin.conf, readOnly: true}}
    - {{name: hosts, mountPath: /etc/hosts, readOnly: true}}
  volumes:
  - name: kubeconfig
    hostPath:
      path: /etc/kubernetes/admin.conf
      type: File
  - name: hosts
    hostPath:
      path: {HOSTS_PATH}
      type: File
"
        ))
    }

    fn environment(&self) -> Result<String> {
        let port = self.port.to_string();
        let prefix_length = self.prefix_length()?;
        let mut variables = vec![
            ("address", self.address),
            ("port", &port),
            // kube-vip has renamed this variable, and the image may be of either kind.
            ("vip_cidr", prefix_length),
            ("vip_subnet", prefix_length),
            ("vip_arp", "true"),
            ("cp_enable", "true"),
            ("cp_namespace", "kube-system"),
            ("vip_leaderelection", "true"),
            // These are Kubernetes' own times for an election. Shorter ones lose the address whenever etcd is slow.
            ("vip_leaseduration", "15"),
            ("vip_renewdeadline", "10"),
            ("vip_retryperiod", "2"),
        ];
        if let Some(interface) = self.interface {
            variables.push(("vip_interface", interface));
        }
        let mut lines = String::new();
        for (name, value) in variables {
            lines += &format!("    - {{name: {name}, value: {}}}\n", quoted(value));
        }
        Ok(lines)
    }

    /// That of a single address. A DNS name is taken to stand for an IPv4 address.
    fn prefix_length(&self) -> Result<&'static str> {
        let address = self.address;
        match address.parse() {
            Ok(IpAddr::V4(_)) => Ok("32"),
            Ok(IpAddr::V6(_)) => Ok("128"),
            Err(_) => {
                let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '.' || c == '-';
                let is_name =
                    address.chars().all(is_plain) && address.contains(char::is_alphabetic);
                ensure!(
                    is_name,
                    "kube-vip's address {address:?} is neither an IP address nor a DNS name"
                );
                Ok("32")
            }
        }
    }
}

/// A JSON string is a YAML string too.
fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}
