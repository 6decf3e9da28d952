//! Settings that Mesa's drivers take only from the environment. A variable that the user has set is left alone.

use std::env;
use std::ffi::{CString, c_char};
use std::os::unix::ffi::OsStringExt;
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, Ordering};

/// Must come before the first Vulkan instance.
pub(super) fn apply() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        let mut defaults = Vec::new();
        if env::var_os("XDG_RUNTIME_DIR").is_none() {
            // Mesa's layer that ranks adapters looks for a desktop, and complains on standard error where there is
            // none. We rank them ourselves.
            defaults.push(("NODEVICE_SELECT", 1));
        }
        // With one worker to a core, Linux wakes two of lavapipe's on the same core, and a short dispatch is over before
        // it moves one.
        defaults.extend(std::thread::available_parallelism().map(|cores| ("LP_NUM_THREADS", 2 * cores.get() + 2)));
        defaults.retain(|(name, _)| env::var_os(name).is_none());
        if !defaults.is_empty() {
            extend_environment(&defaults);
        }
    });
}

/// `setenv` may free the list of variables while another thread reads it, and a library's caller may have threads. So
/// this makes a new list and swaps the pointer to it, which POSIX allows. Neither list is ever freed by us.
fn extend_environment(added: &[(&str, usize)]) {
    unsafe extern "C" {
        static environ: AtomicPtr<*mut c_char>;
    }
    let all = env::vars_os().chain(added.iter().map(|(name, value)| (name.into(), value.to_string().into())));
    let entries = all.filter_map(|(name, value)| CString::new([name.into_vec(), value.into_vec()].join(&b'=')).ok());
    let list: Vec<_> = entries.map(CString::into_raw).chain([std::ptr::null_mut()]).collect();
    // SAFETY: `environ` is a pointer, whose layout an `AtomicPtr` has. It is replaced in one store by a list that ends
    // with null and lives for ever, so a reader on another thread sees one whole list or the other.
    unsafe { environ.store(list.leak().as_mut_ptr(), Ordering::Release) };
}
