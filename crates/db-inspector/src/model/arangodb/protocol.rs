//! The requests that the planner can send to an ArangoDB server, and the server's address, as plain data.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

/// How to reach one server: at its Pod's address, with its certificate verified against its host name.
#[derive(Clone)]
pub struct Endpoint {
    pub host: String,
    pub address: SocketAddr,
    /// The CA certificates to trust, in PEM. Without them the server is asked over plain HTTP.
    pub authorities: Option<Vec<u8>>,
    pub token: Option<Arc<str>>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Request {
    CleanOut { server: String },
    Resign { server: String },
    Remove { server: String },
    ServerMaintenance { server: String, on: bool },
    Maintenance { on: bool },
    ReloadCertificate,
    ReloadJwtSecrets,
    SetRootPassword(String),
    SetLicense(String),
}

/// A request, and the member to send it to.
#[derive(Clone, PartialEq, Eq)]
pub struct Call {
    pub to: String,
    pub request: Request,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = |on: &bool| if *on { "begin" } else { "end" };
        write!(f, "ask {} to ", self.to)?;
        match &self.request {
            Request::CleanOut { server } => write!(f, "clean out {server}"),
            Request::Resign { server } => write!(f, "move the lead off {server}"),
            Request::Remove { server } => write!(f, "remove {server}"),
            Request::ServerMaintenance { server, on } => {
                write!(f, "{} the maintenance of {server}", verb(on))
            }
            Request::Maintenance { on } => write!(f, "{} the cluster's maintenance", verb(on)),
            Request::ReloadCertificate => f.write_str("reload its certificate"),
            Request::ReloadJwtSecrets => f.write_str("reload its JWT secrets"),
            Request::SetRootPassword(_) => f.write_str("set root's password"),
            Request::SetLicense(_) => f.write_str("install the licence"),
        }
    }
}
