//! Works out what happens before what, and reports any two conflicting uses of memory that have no order.
//!
//! Each stream, each event and the host has a vector clock. The programs run one step at a time, whichever thread that is on, so
//! the host has only one. The implicit order between the two default streams is left out, so nothing can rely on it.

use std::collections::{BTreeMap, HashMap};
use std::thread::ThreadId;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Lane {
    Default,
    PerThread(ThreadId),
    Created(usize),
}

impl Lane {
    /// What a stream's handle means on this thread.
    pub fn of(handle: usize) -> Self {
        match handle {
            0 | 1 => Self::Default,
            2 => Self::PerThread(std::thread::current().id()),
            _ => Self::Created(handle),
        }
    }
}

/// How much of each stream's work is known to have ended.
#[derive(Clone, Default)]
struct Clock(HashMap<Lane, usize>);

impl Clock {
    fn join(&mut self, other: &Self) {
        for (lane, count) in &other.0 {
            let own = self.0.entry(*lane).or_default();
            *own = (*own).max(*count);
        }
    }

    fn has_seen(&self, earlier: &Use) -> bool {
        self.0.get(&earlier.lane).is_some_and(|count| *count >= earlier.position)
    }
}

/// Who uses memory.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum User {
    /// A safe `call`, or a copy to or from a variable.
    Safe,
    /// `launch`, or a host function.
    Unsafe,
    /// cudarc's allocation, copy or drop.
    Cudarc,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Access {
    Read,
    Write,
    Free,
}

#[derive(Clone, Copy, Debug)]
struct Use {
    lane: Lane,
    /// Its number among the lane's work.
    position: usize,
    user: User,
    access: Access,
}

struct Memory {
    bytes: usize,
    uses: Vec<Use>,
}

/// One piece of work: the addresses that it touches, and how.
pub type Touches = Vec<(usize, Access)>;

#[derive(Default)]
pub struct Detector {
    host: Clock,
    lanes: HashMap<Lane, Clock>,
    events: HashMap<usize, Clock>,
    /// By the first address.
    memory: BTreeMap<usize, Memory>,
    /// The stream that is being captured, and its work so far.
    capture: Option<(Lane, Vec<(User, Touches)>)>,
    graphs: HashMap<usize, Vec<(User, Touches)>>,
    /// The nodes of each graph that was put together by hand. The work of each is in `graphs`.
    nodes: HashMap<usize, Vec<usize>>,
    /// The nodes that each waits for.
    edges: HashMap<usize, Vec<usize>>,
    pub races: Vec<String>,
    /// How often two uses of one memory, on two streams, were found to be in order.
    pub ordered_pairs: usize,
}

impl Detector {
    pub fn add_memory(&mut self, address: usize, bytes: usize) {
        self.memory.insert(address, Memory { bytes, uses: Vec::new() });
    }

    /// The first address of the known memory that has this one.
    pub fn start_of(&self, address: usize) -> Option<usize> {
        let (start, memory) = self.memory.range(..=address).next_back()?;
        (address < start + memory.bytes).then_some(*start)
    }

    /// The lane's clock, for work that is queued now.
    fn clock(&mut self, lane: Lane) -> &mut Clock {
        let clock = self.lanes.entry(lane).or_default();
        clock.join(&self.host);
        clock
    }

    pub fn queue(&mut self, lane: Lane, user: User, touches: Touches) {
        if let Some((_, captured)) = self.capture.as_mut().filter(|(capturing, _)| *capturing == lane) {
            return captured.push((user, touches));
        }
        let clock = self.clock(lane);
        let position = *clock.0.entry(lane).and_modify(|count| *count += 1).or_insert(1);
        let clock = clock.clone();
        for (address, access) in touches {
            let Some(start) = self.start_of(address) else { continue };
            self.touch(start, &clock, Use { lane, position, user, access });
        }
    }

    fn touch(&mut self, start: usize, clock: &Clock, new: Use) {
        let uses = &mut self.memory.get_mut(&start).unwrap().uses;
        for earlier in &*uses {
            let conflicts = earlier.access != Access::Read || new.access != Access::Read;
            let is_ours = earlier.user != User::Cudarc || new.user != User::Cudarc;
            if earlier.access == Access::Free || (conflicts && is_ours && !clock.has_seen(earlier)) {
                self.races.push(format!("{new:?} has no order after {earlier:?}"));
            }
            self.ordered_pairs += usize::from(conflicts && is_ours && earlier.lane != new.lane);
        }
        // This is the hole that the manual names: cudarc's read makes it forget earlier ones, unless they are a safe call's.
        if (new.user, new.access) == (User::Cudarc, Access::Read) {
            uses.retain(|earlier| earlier.access != Access::Read || earlier.user == User::Safe);
        }
        uses.push(new);
    }

    /// Whether work on one of the lanes is known to come after the last work on the other.
    pub fn follows(&self, later: Lane, earlier: Lane) -> bool {
        self.lanes[&later].0.get(&earlier) == self.lanes[&earlier].0.get(&earlier)
    }

    pub fn host_reads(&mut self, address: usize) {
        for earlier in &self.memory[&address].uses {
            if !self.host.has_seen(earlier) {
                self.races.push(format!("the host's read has no order after {earlier:?}"));
            }
            self.ordered_pairs += 1;
        }
    }

    pub fn record(&mut self, lane: Lane, event: usize) {
        let clock = self.clock(lane).clone();
        self.events.insert(event, clock);
    }

    pub fn wait(&mut self, lane: Lane, event: usize) {
        let recorded = self.events.get(&event).cloned().unwrap_or_default();
        self.clock(lane).join(&recorded);
    }

    pub fn host_waits_for_event(&mut self, event: usize) {
        self.host.join(self.events.entry(event).or_default());
    }

    pub fn host_waits_for_lane(&mut self, lane: Lane) {
        self.host.join(self.lanes.entry(lane).or_default());
    }

    pub fn host_waits_for_all(&mut self) {
        self.lanes.values().for_each(|clock| self.host.join(clock));
    }

    pub fn begin_capture(&mut self, lane: Lane) {
        self.capture = Some((lane, Vec::new()));
    }

    pub fn end_capture(&mut self, graph: usize) {
        self.graphs.insert(graph, self.capture.take().unwrap().1);
    }

    pub fn add_node(&mut self, graph: usize, node: usize) {
        self.nodes.entry(graph).or_default().push(node);
    }

    pub fn add_edge(&mut self, later: usize, earlier: usize) {
        self.edges.entry(later).or_default().push(earlier);
    }

    pub fn set_child(&mut self, node: usize, child: usize) {
        self.graphs.insert(node, self.graphs[&child].clone());
    }

    /// Each node is a lane of its own, so only its edges order it.
    pub fn replay(&mut self, lane: Lane, graph: usize) {
        self.graphs
            .get(&graph)
            .cloned()
            .into_iter()
            .flatten()
            .for_each(|(user, touches)| self.queue(lane, user, touches));
        let nodes = self.nodes.get(&graph).cloned().unwrap_or_default();
        for &node in &nodes {
            let earlier = self.edges.get(&node).cloned().into_iter().flatten().map(Lane::Created);
            earlier.chain([lane]).for_each(|leader| self.follow(Lane::Created(node), leader));
            self.replay(Lane::Created(node), node);
        }
        nodes.into_iter().for_each(|node| self.follow(lane, Lane::Created(node)));
    }

    fn follow(&mut self, follower: Lane, leader: Lane) {
        let clock = self.clock(leader).clone();
        self.clock(follower).join(&clock);
    }
}
