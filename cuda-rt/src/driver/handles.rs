//! The driver's handles. Each points to a type of its own, so that one cannot be passed for another.

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident = $pointee:ident;)*) => {$(
        #[repr(C)]
        pub struct $pointee([u8; 0]);

        $(#[$doc])*
        pub type $name = *mut $pointee;
    )*};
}

handles! {
    /// A context.
    CUcontext = ContextState;
    /// An event.
    CUevent = EventState;
    /// A kernel in a module.
    CUfunction = FunctionState;
    /// A graph, as it is described.
    CUgraph = GraphState;
    /// A graph that can be launched.
    CUgraphExec = GraphExecState;
    /// A node of a graph.
    CUgraphNode = GraphNodeState;
/// A pending link.
    CUlinkState = LinkState;
    /// A module.
    CUmodule = ModuleState;
    /// A stream, which is also a `cudaStream_t`.
    CUstream = StreamState;
}
