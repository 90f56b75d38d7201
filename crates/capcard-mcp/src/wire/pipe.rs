//! Makes room in a pipe for a long result.

/// About what a Unix socket holds. A pipe starts with 64 KiB, and its reader and writer wake each
/// other once more for each time that a message fills it.
pub(crate) const PIPE_BYTES: usize = 256 << 10;

/// Does nothing if it is not a pipe, is large already, or the system refuses.
#[cfg(target_os = "linux")]
pub(crate) fn enlarge(pipe: &impl std::os::fd::AsFd) {
    use rustix::pipe::{fcntl_getpipe_size, fcntl_setpipe_size};

    if fcntl_getpipe_size(pipe).is_ok_and(|bytes| bytes < PIPE_BYTES) {
        let _ = fcntl_setpipe_size(pipe, PIPE_BYTES);
    }
}

/// Only Linux can resize a pipe.
#[cfg(not(target_os = "linux"))]
pub(crate) fn enlarge<T>(_: &T) {}
