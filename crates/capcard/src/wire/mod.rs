//! Model providers' shapes of calls, results and tool definitions.
