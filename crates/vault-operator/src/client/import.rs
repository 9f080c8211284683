//! The calls of an import, by which a new Vault takes over the data of another, called the source.

use std::time::Duration;

use operator_core::http::{self, Dial};
use operator_core::vault::{Call, Method};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Client, Error, INIT_TIMEOUT, READ_TIMEOUT, REPLY_LIMIT, parse, unreadable};
use crate::model::import::members::{Member, Move};

/// Vault replies to a step-down before it has stepped down, so the members are polled for up to this long.
const HANDOVER_DEADLINE: Duration = Duration::from_secs(15);
const HANDOVER_POLL: Duration = Duration::from_millis(200);

#[derive(Deserialize)]
struct Server {
    node_id: String,
    address: String,
    leader: bool,
    voter: bool,
}

impl Client {
    /// A client for any server, with or without TLS. Only Jobs use it: the operator dials nothing but its own pods.
    pub fn dial(base: String, dial: Dial) -> Result<Self, Error> {
        let http = dial.client(INIT_TIMEOUT)?;
        Ok(Self { http, base, token: SecretString::default(), deadline: READ_TIMEOUT })
    }

    /// Reads a path with a query, and returns the whole reply.
    pub async fn query(&self, path: &str, query: &[(&str, &str)]) -> Result<Value, Error> {
        let mut request = self.request(Call(Method::GET, path.into(), Value::Null))?;
        request.url_mut().query_pairs_mut().extend_pairs(query);
        parse(&http::body(self.send(request).await?, REPLY_LIMIT).await?)
    }

    /// Raft's members, with their health as the leader's autopilot sees it. A standby forwards both requests.
    pub async fn members(&self) -> Result<Vec<Member>, Error> {
        let health = self.read("sys/storage/raft/autopilot/state").await?;
        let listed = self.read("sys/storage/raft/configuration").await?;
        let servers = Vec::<Server>::deserialize(&listed["config"]["servers"]);
        let members = servers.map_err(|_| unreadable())?.into_iter().map(|server| {
            let health = &health["servers"][&server.node_id];
            Member {
                is_healthy: server.leader || health["healthy"] == true,
                index: health["last_index"].as_u64().unwrap_or_default(),
                is_voter: server.voter,
                is_leader: server.leader,
                address: server.address,
                id: server.node_id,
            }
        });
        let members: Vec<_> = members.collect();
        // An empty list would read as "no old member is left".
        if members.iter().any(|member| member.is_leader) { Ok(members) } else { Err(unreadable()) }
    }

    /// Changes the membership. After a step-down it returns only once another member leads, because a second request
    /// would depose the successor.
    pub async fn make_move(&self, next: &Move) -> Result<(), Error> {
        let leader = match next {
            Move::Remove(id) => return self.remove_peer(id).await,
            Move::StepDown(leader) => leader,
        };
        self.step_down().await?;
        let has_successor =
            |members: Vec<Member>| members.iter().any(|new| new.is_leader && new.id != *leader);
        let handed_over = async {
            while !self.members().await.is_ok_and(has_successor) {
                tokio::time::sleep(HANDOVER_POLL).await;
            }
        };
        tokio::time::timeout(HANDOVER_DEADLINE, handed_over)
            .await
            .map_err(|_| http::Error::Broken("no other member has taken the lead".into()).into())
    }

    /// Has an empty server ask the Vault at `address` to let it join. The server dials, and with unseal keys it
    /// finishes joining when it is given those. `client` is a certificate and its key.
    pub async fn join(
        &self,
        address: &str,
        server_name: Option<&str>,
        ca: Option<&str>,
        client: [Option<&str>; 2],
    ) -> Result<(), Error> {
        let body = json!({
            "leader_api_addr": address,
            "leader_tls_servername": server_name,
            "leader_ca_cert": ca,
            "leader_client_cert": client[0],
            "leader_client_key": client[1],
        });
        self.put("sys/storage/raft/join", body).await.map(drop)
    }
}
