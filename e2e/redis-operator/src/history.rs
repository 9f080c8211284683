//! What became of the writes that the servers acknowledged.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// How long a held-up acknowledgement keeps a quorum, plus the second that lies between two replicas' own.
const RELAPSE: Duration = Duration::from_secs(4 + 1);

#[derive(Clone)]
pub(crate) struct Ack {
    /// Which of the writer's clients made it. Client 0 goes through the Service.
    pub client: usize,
    pub number: u64,
    pub run_id: String,
    /// The replication ID of the master that took it, which every promotion changes.
    pub term: Option<String>,
    pub replicated: bool,
    pub sent: Instant,
    pub at: Instant,
}

/// What became of a writer's acknowledged writes.
#[derive(Debug)]
pub struct History {
    pub acknowledged: usize,
    pub lost: usize,
    /// Those of the lost that `WAIT` had confirmed.
    pub lost_replicated: usize,
    /// Writes that a master took although a later one had taken one before they were sent.
    /// One short run of them after [`Writer::expect_return`](crate::Writer::expect_return) does not count.
    pub interleaved: usize,
    /// The time without writes through the Service at each change of master.
    pub gaps: Vec<Duration>,
}

impl History {
    /// `stored` has each client's list, as the servers hold it.
    pub(crate) fn of(acks: &[Ack], stored: &[Vec<u64>], returns: &[Instant]) -> Self {
        let lost = || acks.iter().filter(|it| stored[it.client].binary_search(&it.number).is_err());
        let routed: Vec<_> = acks.iter().filter(|ack| ack.client == 0).collect();
        let changes = routed.windows(2).filter(|pair| pair[0].run_id != pair[1].run_id);
        Self {
            acknowledged: acks.len(),
            lost: lost().count(),
            lost_replicated: lost().filter(|ack| ack.replicated).count(),
            interleaved: interleaved(acks, returns),
            gaps: changes.map(|pair| pair[1].at - pair[0].at).collect(),
        }
    }

    /// What planned work promises.
    pub fn assert_none_lost(&self) -> Result<()> {
        ensure!(self.lost == 0, "acknowledged writes were lost: {self:?}");
        self.assert_one_master()
    }

    /// What a failover after a single fault promises.
    pub fn assert_none_replicated_lost(&self) -> Result<()> {
        self.assert_waited_writes_kept()?;
        self.assert_one_master()
    }

    /// What holds even when a frozen master thaws, and answers before it has counted its replicas.
    pub fn assert_waited_writes_kept(&self) -> Result<()> {
        ensure!(self.lost_replicated == 0, "writes that a replica had were lost: {self:?}");
        Ok(())
    }

    /// What holds after any number of faults.
    pub fn assert_one_master(&self) -> Result<()> {
        ensure!(self.interleaved == 0, "two masters took writes: {self:?}");
        Ok(())
    }
}

fn interleaved(acks: &[Ack], returns: &[Instant]) -> usize {
    let mut terms = BTreeMap::<_, Vec<_>>::new();
    for ack in acks.iter().filter(|ack| ack.term.is_some()) {
        terms.entry(&ack.term).or_default().push(ack);
    }
    let began = |term: &Vec<&Ack>| term.iter().map(|ack| ack.at).min();
    let late_in = |term: &Vec<&Ack>| {
        let replaced = terms.values().map(began).filter(|other| began(term) < *other).min()??;
        let late = || term.iter().filter(|ack| replaced < ack.sent);
        // It starts with TCP's next retransmission, which may come long after the network does.
        let relapse = returns.iter().find(|it| replaced <= **it).and_then(|back| {
            let first = late().map(|ack| ack.at).filter(|at| back <= at).min()?;
            Some(first..=first + RELAPSE)
        });
        Some(late().filter(|ack| !relapse.as_ref().is_some_and(|it| it.contains(&ack.at))).count())
    };
    terms.values().filter_map(late_in).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lost_and_interleaved_writes_are_counted() {
        let start = Instant::now();
        let ack = |number, term: &str, sent, at| Ack {
            client: 0,
            number,
            run_id: term.into(),
            term: Some(term.into()),
            replicated: number == 1,
            sent: start + Duration::from_secs(sent),
            at: start + Duration::from_secs(at),
        };
        // The third was only answered late, and the fourth was sent late.
        let acks = [ack(1, "a", 0, 1), ack(2, "b", 3, 4), ack(3, "a", 2, 5), ack(4, "a", 6, 7)];
        let history = History::of(&acks, &[vec![2, 3]], &[]);
        assert_eq!((history.lost, history.lost_replicated, history.interleaved), (2, 1, 1));

        // Only a return between the failover and the write excuses it.
        let with_return = |at| History::of(&acks, &[vec![]], &[start + Duration::from_secs(at)]);
        assert_eq!([3, 5, 8].map(|at| with_return(at).interleaved), [1, 0, 1]);

        // A master that goes on is no longer excused.
        let longer = [&acks[..], &[ack(5, "a", 10, 11), ack(6, "a", 12, 13)]].concat();
        let history = History::of(&longer, &[vec![]], &[start + Duration::from_secs(5)]);
        assert_eq!(history.interleaved, 1);
    }
}
