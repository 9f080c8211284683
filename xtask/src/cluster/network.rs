//! The cluster's addresses and links: a bridge with the control plane and the nodes on it, and no route out.

use std::process::Command;
use std::str::FromStr;
use std::{fmt, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::tools::output;

/// The bridge's own address, on which the API server and DNS listen.
pub const GATEWAY: &str = "172.30.0.1";
pub const POD_RANGE: &str = "10.244.0.0/16";
pub const SERVICE_RANGE: &str = "10.96.0.0/16";
/// The first address of [`SERVICE_RANGE`], which Kubernetes gives to its own Service.
pub const API_SERVICE: &str = "10.96.0.1";

const FORWARDING: &str = "/proc/sys/net/ipv4/ip_forward";

/// One of the three nodes. It is displayed as its name, which is also that of its port on the bridge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Node(u8);

impl Node {
    pub const ALL: [Self; 3] = [Self(1), Self(2), Self(3)];

    pub fn address(self) -> String {
        format!("172.30.0.1{}", self.0)
    }

    /// Each node is a zone, so that spreading over zones can be tested.
    pub fn zone(self) -> String {
        format!("zone-{}", self.0)
    }

    pub fn pod_range(self) -> String {
        format!("10.244.{}.0/24", self.0)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "node{}", self.0)
    }
}

impl FromStr for Node {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = text.strip_prefix("node").unwrap_or(text);
        Self::ALL
            .into_iter()
            .find(|node| node.0.to_string() == number)
            .context("the nodes are node1, node2 and node3")
    }
}

fn ip(arguments: &str) -> Result<()> {
    output(Command::new("ip").args(arguments.split(' ')))
        .map(drop)
        .with_context(|| format!("ip {arguments}"))
}

/// Sets up the control plane's side.
pub fn create_bridge() -> Result<()> {
    // A new namespace inherits this from the host. Forwarding would bounce unknown Service addresses back to a node.
    fs::write(FORWARDING, "0")?;
    ip("link set lo up")?;
    // Without an address of its own the bridge would borrow a port's, and change it when that node stops.
    ip("link add name bridge0 address 02:00:00:00:00:01 type bridge")?;
    ip(&format!("address add {GATEWAY}/24 dev bridge0"))?;
    ip("link set bridge0 up")?;
    Node::ALL.into_iter().try_for_each(route_pods)
}

fn route_pods(node: Node) -> Result<()> {
    ip(&format!("route add {} via {}", node.pod_range(), node.address()))
}

/// Lets the API server and the tests reach Services, through one node's kube-proxy.
pub fn route_services(through: Node) -> Result<()> {
    ip(&format!("route replace {SERVICE_RANGE} via {}", through.address()))
}

/// Connects the network namespace of process `pid`. A fixed hardware address keeps ARP caches right across restarts.
pub fn plug(node: Node, pid: u32) -> Result<()> {
    ip(&format!(
        "link add {node} type veth peer name eth0 address 02:00:00:00:00:1{} netns {pid}",
        node.0
    ))?;
    ip(&format!("link set {node} master bridge0 up"))
}

pub fn unplug(node: Node) -> Result<()> {
    ip(&format!("link delete {node}"))
}

/// Drops or passes all that a running node and its pods send and receive.
pub fn set_connected(node: Node, connected: bool) -> Result<()> {
    ip(&format!("link set {node} {}", if connected { "up" } else { "down" }))
}

/// Sets up a node's side, after [`plug`].
pub fn configure_node(node: Node) -> Result<()> {
    fs::write(FORWARDING, "1")?;
    ip("link set lo up")?;
    ip(&format!("address add {}/24 dev eth0", node.address()))?;
    ip("link set eth0 up")?;
    ip(&format!("route add default via {GATEWAY}"))?;
    Node::ALL.into_iter().filter(|other| *other != node).try_for_each(route_pods)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_is_given_by_number_or_name() {
        assert_eq!("2".parse::<Node>().unwrap().to_string(), "node2");
        assert_eq!("node3".parse::<Node>().unwrap().address(), "172.30.0.13");
        for other in ["", "0", "4", "node", "node12", "-1"] {
            assert!(other.parse::<Node>().is_err(), "{other}");
        }
    }
}
