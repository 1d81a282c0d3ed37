//! Graphs with no `unsafe`, but for that of a host function.

use crate::assert_error;
use cuda_rt::{ErrorKind, Graph, Recorder, Result};
use cuda_tests::fast::{add, fill_late, generated};
use cuda_tests::libraries::{graphs, ops};
use std::sync::Arc;

/// Calls a function whose test has sized the buffers for it.
macro_rules! call {
    ($($function:ident)::+ ($($argument:expr),*)) => {
        // SAFETY: each buffer has the one number that its function touches.
        unsafe { $($function)::+($($argument),*) }
    };
}

gpu_tests! {
    fn scalars_sizes_buffers_and_variables_change_between_replays(ctx, default_stream) {
        for stream in [ctx.new_stream()?, default_stream] {
            let (add, offset) = (add::get(&ctx)?, generated::offset::get(&ctx)?);
            let mut graph = Graph::new(stream.clone())?;
            let shared = Arc::new(stream.clone_htod(&[1; 2000])?);
            let (x, mut y) = (graph.keep(shared)?, graph.keep(stream.alloc_zeros::<i32>(2000)?)?);
            for (start, more, n, value) in [(0, 10, 1, 100), (0, 20, 1, 100), (5, 20, 1995, 200), (5, 20, 1995, 400)] {
                graph.record(|on| offset.write(on, &value).and_then(|()| add.call(on, &x.slice(start..)?, &mut y, more, n)))?;
                graph.replay()?;
            }
            offset.write(&stream, &9)?;
            graph.replay()?;
            let result = stream.clone_dtoh(graph.get(&y)?)?;
            assert_eq!([result[0], result[1994], result[1995]], [111 + 121 + 221 + 2 * 421, 221 + 2 * 421, 0]);
            offset.write(&stream, &0)?;

            assert_error(graph.record(|on| add.call(on, &x, &mut y, 0, 2001)), ErrorKind::Contract, &["x.len() = 2000"]);
            assert_error(graph.replay(), ErrorKind::InvalidInput, &["no recording"]);
        }
    }

    fn a_replay_is_ordered_with_other_streams_and_its_own_forks(ctx, _) {
        let [stream, other] = [ctx.new_stream()?, ctx.new_stream()?];
        let (add, fill) = (add::get(&ctx)?, fill_late::get(&ctx)?);
        let mut graph = Graph::new(stream)?;
        let [mut x, mut y] = [graph.keep(other.alloc_zeros::<i32>(1)?)?, graph.keep(other.alloc_zeros::<i32>(1)?)?];
        graph.record(|on| {
            let side = on.fork();
            fill.call(&side, &mut x, 5)?;
            add.call(on, &x, &mut y, 0, 1)
        })?;
        graph.replay()?;
        assert_eq!(other.clone_dtoh(graph.get(&y)?)?, [5]);

        graph.modify(&mut x, |x| other.memset_zeros(x))?;
        graph.modify(&mut y, |y| fill.call(&other, y, 100))?;
        graph.replay()?;
        assert_eq!(other.clone_dtoh(&graph.take(y)?)?, [105]);
    }

    fn a_buffer_that_is_stale_or_not_kept_is_an_error(ctx, stream) {
        let fill = fill_late::get(&ctx)?;
        let [mut graph, mut another] = [Graph::new(stream.clone())?, Graph::new(stream.clone())?];
        let mut loose = stream.alloc_zeros::<i32>(1)?;
        assert_error(graph.record(|on| fill.call(on, &mut loose, 1)), ErrorKind::InvalidInput, &["`y` of `fill_late`", "`Graph::keep`"]);

        let mut y = graph.keep(loose)?;
        assert_error(another.record(|on| fill.call(on, &mut y, 1)), ErrorKind::InvalidInput, &["not this graph's"]);
        assert_error(another.get(&y), ErrorKind::InvalidInput, &["does not keep"]);
        assert_error(fill.call(&stream, &mut y, 1), ErrorKind::InvalidInput, &["is kept by a graph"]);
        assert_error(y.slice(1..3), ErrorKind::InvalidInput, &["1..3"]);

        graph.record(|on| fill.call(on, &mut y, 1))?;
        graph.modify(&mut y, |y| stream.alloc_zeros(2).map(|new| *y = new))?;
        assert_error(graph.replay(), ErrorKind::Contract, &["replaced or taken"]);
        graph.record(|on| fill.call(on, &mut y.slice_mut(1..)?, 7))?;
        graph.replay()?;
        assert_eq!(stream.clone_dtoh(&graph.take(y)?)?, [0, 7]);
        assert_error(graph.replay(), ErrorKind::Contract, &["replaced or taken"]);
        assert_error(Graph::new(ctx.per_thread_stream()), ErrorKind::InvalidInput, &["per-thread"]);
    }

    fn a_host_function_is_recorded_anew_or_refused(ctx, _) {
        let stream = ctx.new_stream()?;
        let mut graph = Graph::new(stream.clone())?;
        let mut p = graph.keep(stream.alloc_zeros::<i32>(4)?)?;
        // SAFETY: the graph writes it before it is read.
        let mut pinned = graph.keep(unsafe { ctx.alloc_pinned_with_flags::<i32>(1, 0)? })?;
        for (value, times) in [(10, 1), (20, 1), (30, 3), (40, 0)] {
            graph.record(|on| {
                call!(ops::add_ints(on, &mut p, value))?;
                call!(graphs::raise_by(on, &mut p, times))?;
                call!(graphs::copy_one(on, &p, &mut pinned))
            })?;
            graph.replay()?;
        }
        assert_eq!(graph.get(&pinned)?.as_slice()?, [105]);

        let mut refuses = |words, work: &mut dyn FnMut(&Recorder<'_>) -> Result<()>| assert_error(graph.record(work), ErrorKind::InvalidInput, &[words]);
        refuses("on another stream", &mut |on| call!(graphs::raise_elsewhere(on, &mut p)));
        refuses("not given the stream", &mut |on| call!(graphs::raise_with_no_stream(on, &mut p)));
        refuses("the host's own memory", &mut |on| call!(graphs::set_from_the_stack(on, &mut p, 1)));
        refuses("allocates", &mut |on| call!(graphs::allocates(on)));
        refuses("cannot read `offset`", &mut |on| generated::offset::get(on)?.read(on).map(drop));
    }
}
