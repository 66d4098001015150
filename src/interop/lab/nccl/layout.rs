//! Which server each rank of a run was on, and which ranks ran a collective together.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use super::run::Rank;
use crate::scenario::limits;

/// A rank's server and its GPU there, both numbered in the order in which the ranks come.
type Place = (usize, usize);

/// A cause and a remedy.
type Refusal = (String, &'static str);

#[derive(Debug)]
pub(super) struct Layout {
    pub servers: usize,
    /// The most ranks on one server.
    pub gpus: usize,
    /// The places of each group's ranks. `NCCL_TESTS_SPLIT` makes several groups, of equal size.
    pub groups: Vec<Vec<Place>>,
}

impl Layout {
    pub fn new(listed: &BTreeMap<u32, Rank>) -> Result<Self, Refusal> {
        let mut servers = IndexMap::<&str, usize>::new();
        let mut groups = IndexMap::<u64, Vec<Place>>::new();
        for rank in listed.values() {
            let entry = servers.entry(&rank.server);
            let server = entry.index();
            let taken = entry.or_default();
            groups.entry(rank.group).or_default().push((server, *taken));
            *taken += 1;
        }
        let ranks = listed.keys().last().map_or(0, |&last| last as usize + 1);
        if servers.len() < 2 {
            let cause =
                format!("the `# Rank` lines name {ranks} ranks on {} servers", servers.len());
            return Err((cause, "give a test of two or more servers, and keep those lines"));
        }
        let gpus = servers.values().copied().max().unwrap_or(1);
        let layout = Self { servers: servers.len(), gpus, groups: groups.into_values().collect() };
        if listed.len() < ranks { layout.filled(listed, ranks) } else { layout.checked() }
    }

    /// The layout of a log from which `# Rank` lines were removed, if those that are left show the
    /// servers to have been filled one after another.
    fn filled(self, listed: &BTreeMap<u32, Rank>, ranks: usize) -> Result<Self, Refusal> {
        let gpus = ranks / self.servers;
        let is_in_place = |((&index, rank), place): ((&u32, &Rank), &Place)| {
            let index = index as usize;
            place.0 == index / gpus && rank.device == Some((index % gpus) as u64)
        };
        let is_regular = self.groups.len() == 1
            && ranks.is_multiple_of(self.servers)
            && ranks as u64 <= limits::RANKS
            && listed.iter().zip(&self.groups[0]).all(is_in_place);
        if !is_regular {
            let cause = format!("only {} of {ranks} ranks have a `# Rank` line", listed.len());
            return Err((cause, "keep every one of those lines"));
        }
        let places = (0..ranks).map(|rank| (rank / gpus, rank % gpus)).collect();
        Ok(Self { gpus, groups: vec![places], ..self })
    }

    fn checked(self) -> Result<Self, Refusal> {
        let split = format!("NCCL_TESTS_SPLIT made {} groups", self.groups.len());
        let remedy = "split the ranks into equal groups that span servers";
        if self.groups.iter().any(|group| group.len() != self.group_size()) {
            return Err((format!("{split} of different sizes, whose times are averaged"), remedy));
        }
        if self.groups.iter().any(|group| group.iter().all(|place| place.0 == group[0].0)) {
            return Err((
                format!("{split}, and a group within one server uses no network"),
                remedy,
            ));
        }
        Ok(self)
    }

    pub fn group_size(&self) -> usize {
        self.groups[0].len()
    }

    /// The number of servers that the first group spans.
    pub fn group_servers(&self) -> usize {
        BTreeSet::from_iter(self.groups[0].iter().map(|place| place.0)).len()
    }

    /// Each group's ranks as a workload's `ranks`. NCCL's rings and trees go through one server
    /// after another, however the ranks are numbered, so only `keeps_order` keeps their order.
    pub fn selectors(&self, keeps_order: bool) -> Vec<String> {
        let selector = |group: &Vec<Place>| {
            let mut places = group.clone();
            if !keeps_order {
                places.sort_unstable();
            }
            let gpu = places[0].1;
            if places.is_sorted() && places.len() == self.servers * self.gpus {
                "host*".into()
            } else if places.iter().copied().eq((0..self.servers).map(|server| (server, gpu))) {
                format!("host*:{gpu}")
            } else {
                Vec::from_iter(places.iter().map(|(server, gpu)| format!("host{server}:{gpu}")))
                    .join(",")
            }
        };
        self.groups.iter().map(selector).collect()
    }
}
