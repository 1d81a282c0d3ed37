//! The fake driver, loaded into this process, and what it reports turned into calls of the detector.

use crate::races::{Access, Detector, Lane, Touches, User};
use libloading::Library;
use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

/// What is known of the program that is running.
#[derive(Default)]
pub struct Observed {
    pub detector: Detector,
    /// The addresses of the two variables.
    pub gain: usize,
    pub tally: usize,
}

static OBSERVED: LazyLock<Mutex<Observed>> = LazyLock::new(Mutex::default);

thread_local! {
    /// Who launches this thread's kernels now.
    pub static LAUNCHER: Cell<User> = const { Cell::new(User::Safe) };
    /// What happens just after this thread's next launch, before the call that has made it goes on.
    pub static AFTER_LAUNCH: Cell<Option<Box<dyn FnOnce()>>> = const { Cell::new(None) };
}

pub fn observed() -> MutexGuard<'static, Observed> {
    OBSERVED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Forgets all earlier programs, and keeps other tests off the driver while the result lives.
pub fn start() -> MutexGuard<'static, Library> {
    static LIBRARY: LazyLock<Mutex<Library>> = LazyLock::new(|| {
        // SAFETY: it has no initialiser, and these are the signatures in fake_driver.c.
        unsafe {
            let library = Library::new(concat!(env!("OUT_DIR"), "/fake-driver.so")).unwrap();
            library.get::<extern "C" fn()>("fake_record").unwrap()();
            library.get::<extern "C" fn(usize)>("fake_set_variable_size").unwrap()(size_of::<f32>());
            library.get::<extern "C" fn(Observer)>("fake_observe").unwrap()(observe);
            Mutex::new(library)
        }
    });
    let library = LIBRARY.lock().unwrap_or_else(PoisonError::into_inner);
    *observed() = Observed::default();
    library
}

type Observer = unsafe extern "C" fn(what: *const c_char, stream: usize, one: usize, other: usize);

unsafe extern "C" fn observe(what: *const c_char, stream: usize, one: usize, other: usize) {
    // SAFETY: the fake driver passes a literal.
    let what = unsafe { CStr::from_ptr(what) }.to_str().unwrap();
    let (lane, mut observed) = (Lane::of(stream), observed());
    let Observed { detector, gain, tally } = &mut *observed;
    match what {
        "launch" => {
            // SAFETY: for a launch, they are the kernel's name and its arguments.
            let touches = unsafe { touches_of(one as *const c_char, other as *const *const usize, *gain, *tally) };
            detector.queue(lane, LAUNCHER.get(), touches);
            drop(observed);
            AFTER_LAUNCH.take().into_iter().for_each(|action| action());
        }
        "copy" => {
            let user =
                if [one, other].iter().any(|end| [*gain, *tally].contains(end)) { User::Safe } else { User::Cudarc };
            detector.queue(lane, user, vec![(other, Access::Read), (one, Access::Write)]);
            // A copy to pageable memory has ended when the driver returns.
            if detector.start_of(one).is_none() {
                detector.host_waits_for_lane(lane);
            }
        }
        "allocate" => {
            detector.add_memory(one, other);
            detector.queue(lane, User::Cudarc, vec![(one, Access::Write)]);
        }
        "pin" => detector.add_memory(one, other),
        "free" => detector.queue(lane, User::Cudarc, vec![(one, Access::Free)]),
        "record" => detector.record(lane, one),
        "wait" => detector.wait(lane, one),
        "host waits for event" => detector.host_waits_for_event(one),
        "host waits for stream" => detector.host_waits_for_lane(lane),
        "host waits for all" => detector.host_waits_for_all(),
        "capture" => detector.begin_capture(lane),
        "graph" => detector.end_capture(one),
        "add node" => detector.add_node(one, stream),
        "add edge" => detector.add_edge(stream, other),
        "set child" => detector.set_child(stream, one),
        "replay" => detector.replay(lane, one),
        _ => unreachable!("{what}"),
    }
}

/// # Safety
///
/// They must be the name of one of this crate's kernels, and a pointer to each of its arguments.
unsafe fn touches_of(name: *const c_char, arguments: *const *const usize, gain: usize, tally: usize) -> Touches {
    // SAFETY: passed on from the caller.
    let (name, argument) = unsafe { (CStr::from_ptr(name).to_str().unwrap(), |index| **arguments.add(index)) };
    match name {
        "copy" => vec![(argument(0), Access::Read), (argument(1), Access::Write)],
        "fill" => vec![(argument(0), Access::Write)],
        "read_gain" => vec![(gain, Access::Read), (argument(0), Access::Write)],
        "raise_tally" => vec![(tally, Access::Write), (argument(0), Access::Write)],
        _ => unreachable!("{name}"),
    }
}
