//! GStreamer's RTSP server, on a thread of its own.

use std::net::SocketAddr;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use crate::dynamic::{self, functions};
use crate::io::gst::objects::{Counted, Object, c_text, free, message_of};
use crate::io::gst::sys::{GError, Pointer, Text};
use crate::{Error, ErrorKind};

const ROLE: Text = c"viewer".as_ptr();
const BOOLEAN: usize = 5 << 2;
const STRING: usize = 16 << 2;
const DIGEST: u32 = 2;
const TCP: u32 = 4;

functions! {
    struct Rtsp {
        g_main_context_iteration(Pointer, i32) -> i32;
        g_main_context_new() -> Pointer;
        g_main_context_unref(Pointer);
        g_main_context_wakeup(Pointer);
        g_source_attach(Pointer, Pointer) -> u32;
        g_source_destroy(Pointer);
        g_source_unref(Pointer);
        gst_rtsp_auth_add_digest(Pointer, Text, Text, Pointer);
        gst_rtsp_auth_new() -> Pointer;
        gst_rtsp_auth_set_supported_methods(Pointer, u32);
        gst_rtsp_media_factory_add_role(Pointer, Text, Text, ...);
        gst_rtsp_media_factory_new() -> Pointer;
        gst_rtsp_media_factory_set_launch(Pointer, Text);
        gst_rtsp_media_factory_set_protocols(Pointer, u32);
        gst_rtsp_media_factory_set_shared(Pointer, i32);
        gst_rtsp_media_get_element(Pointer) -> Pointer;
        gst_rtsp_mount_points_add_factory(Pointer, Text, Pointer);
        gst_rtsp_mount_points_remove_factory(Pointer, Text);
        gst_rtsp_server_client_filter(Pointer, unsafe extern "C" fn(Pointer, Pointer, Pointer) -> u32, Pointer) -> Pointer;
        gst_rtsp_server_create_source(Pointer, Pointer, *mut *mut GError) -> Pointer;
        gst_rtsp_server_get_mount_points(Pointer) -> Pointer;
        gst_rtsp_server_new() -> Pointer;
        gst_rtsp_server_set_address(Pointer, Text);
        gst_rtsp_server_set_auth(Pointer, Pointer);
        gst_rtsp_server_set_service(Pointer, Text);
        gst_rtsp_token_new(Text, ...) -> Pointer;
    }
}

fn library() -> Result<&'static Rtsp, Error> {
    static LIBRARY: OnceLock<Result<Rtsp, String>> = OnceLock::new();
    let loaded = LIBRARY.get_or_init(|| Rtsp::load(dynamic::open(&["libgstrtspserver-1.0.so.0"])?)).as_ref();
    let missing =
        |why| Error::new(format!("GStreamer's RTSP server is missing: {why}"), "install libgstrtspserver-1.0-0");
    loaded.map_err(|why| missing(why).with_kind(ErrorKind::Unavailable))
}

/// A user's name and a password.
pub(super) type Login = [String; 2];
/// Is given the pipeline of a stream whenever its first viewer comes.
type Greeter = Box<dyn Fn(Object) + Send + Sync>;

/// It listens until it is dropped. Sinks of one address share it.
pub(super) struct Server {
    call: &'static Rtsp,
    server: Object,
    login: Option<Login>,
    paths: Mutex<Vec<String>>,
    /// Its main context, and the source there that accepts viewers.
    handles: [usize; 2],
    is_stopping: Arc<AtomicBool>,
    thread: Option<std::thread::JoinHandle<()>>,
}

impl Server {
    pub(super) fn at(address: SocketAddr, login: Option<Login>) -> Result<Arc<Self>, Error> {
        static SERVERS: Mutex<Vec<(SocketAddr, Weak<Server>)>> = Mutex::new(Vec::new());
        let mut servers = SERVERS.lock().unwrap_or_else(PoisonError::into_inner);
        servers.retain(|(_, server)| server.strong_count() > 0);
        match servers.iter().find(|(known, _)| *known == address).and_then(|(_, server)| server.upgrade()) {
            Some(server) if server.login == login => Ok(server),
            Some(_) => Err(Error::new(
                format!("two streams at {address} have different logins"),
                "give them one, or a port each",
            )),
            None => Self::start(address, login)
                .map(Arc::new)
                .inspect(|server| servers.push((address, Arc::downgrade(server)))),
        }
    }

    fn start(address: SocketAddr, login: Option<Login>) -> Result<Self, Error> {
        let call = library()?;
        // SAFETY: each call gets objects that were just made, and the variadic list ends with null.
        unsafe {
            let server =
                Object::own((call.gst_rtsp_server_new)()).ok_or_else(|| Error::internal("there is no RTSP server"))?;
            (call.gst_rtsp_server_set_address)(server.pointer(), c_text(address.ip().to_string()).as_ptr());
            (call.gst_rtsp_server_set_service)(server.pointer(), c_text(address.port().to_string()).as_ptr());
            if let Some([user, password]) = &login {
                let auth = Object::own((call.gst_rtsp_auth_new)());
                let token = (call.gst_rtsp_token_new)(c"media.factory.role".as_ptr(), STRING, ROLE, null_mut::<u8>());
                let made = auth.zip(std::ptr::NonNull::new(token).map(Counted));
                let (auth, token) = made.ok_or_else(|| Error::internal("an RTSP server takes no password"))?;
                (call.gst_rtsp_auth_set_supported_methods)(auth.pointer(), DIGEST);
                (call.gst_rtsp_auth_add_digest)(
                    auth.pointer(),
                    c_text(&**user).as_ptr(),
                    c_text(&**password).as_ptr(),
                    token.pointer(),
                );
                (call.gst_rtsp_server_set_auth)(server.pointer(), auth.pointer());
            }
            let mut error = null_mut();
            let source = (call.gst_rtsp_server_create_source)(server.pointer(), null_mut(), &mut error);
            if source.is_null() {
                let message = format!("cannot serve at {address}: {}", message_of(error).unwrap_or_default());
                return Err(
                    Error::new(message, "use a free port, and an address of this machine").with_kind(ErrorKind::Io)
                );
            }
            let context = (call.g_main_context_new)();
            (call.g_source_attach)(source, context);
            let handles = [context, source].map(Pointer::expose_provenance);
            let is_stopping = Arc::new(AtomicBool::new(false));
            let mut this = Self {
                call,
                server,
                login,
                paths: Mutex::default(),
                handles,
                is_stopping: is_stopping.clone(),
                thread: None,
            };
            let accept = move || {
                while !is_stopping.load(Ordering::Acquire) {
                    (call.g_main_context_iteration)(std::ptr::with_exposed_provenance_mut(handles[0]), 1);
                }
            };
            this.thread =
                Some(std::thread::Builder::new().name("rtsp".into()).spawn(accept).map_err(Error::no_thread)?);
            Ok(this)
        }
    }

    fn mounts(&self) -> Result<Object, Error> {
        // SAFETY: it gives a reference, or null.
        unsafe { Object::own((self.call.gst_rtsp_server_get_mount_points)(self.server.pointer())) }
            .ok_or_else(|| Error::internal("an RTSP server has no paths"))
    }

    /// Serves what `launch` makes at `path`, to all its viewers at once.
    pub(super) fn mount(
        &self,
        path: &str,
        launch: &str,
        greet: impl Fn(Object) + Send + Sync + 'static,
    ) -> Result<(), Error> {
        unsafe extern "C" fn configure(_factory: Pointer, media: Pointer, greet: Pointer) {
            // SAFETY: the signal gives a media, and the box below.
            unsafe {
                let bin = library().ok().and_then(|call| Object::own((call.gst_rtsp_media_get_element)(media)));
                bin.into_iter().for_each(&*greet.cast::<Greeter>());
            }
        }
        let mut paths = self.paths.lock().unwrap_or_else(PoisonError::into_inner);
        if paths.iter().any(|known| known == path) {
            return Err(Error::new(format!("two sinks serve {path:?}"), "give each a path of its own"));
        }
        let mounts = self.mounts()?;
        let call = self.call;
        // SAFETY: the factory is new, the variadic list ends with null, and the mount points take our reference.
        unsafe {
            let factory = (call.gst_rtsp_media_factory_new)();
            (call.gst_rtsp_media_factory_set_launch)(factory, c_text(format!("( {launch} )")).as_ptr());
            (call.gst_rtsp_media_factory_set_shared)(factory, 1);
            // UDP would open more ports, on every address.
            (call.gst_rtsp_media_factory_set_protocols)(factory, TCP);
            let rights = [c"media.factory.access", c"media.factory.construct"].map(|right| right.as_ptr());
            (call.gst_rtsp_media_factory_add_role)(
                factory,
                ROLE,
                rights[0],
                BOOLEAN,
                1,
                rights[1],
                BOOLEAN,
                1,
                null_mut::<u8>(),
            );
            let greet = Box::into_raw(Box::new(Box::new(greet) as Greeter)).cast();
            Object::share(factory).connect(c"media-configure", configure as _, greet, Some(free::<Greeter>));
            (call.gst_rtsp_mount_points_add_factory)(mounts.pointer(), c_text(path).as_ptr(), factory);
        }
        paths.push(path.into());
        Ok(())
    }

    pub(super) fn unmount(&self, path: &str) {
        self.paths.lock().unwrap_or_else(PoisonError::into_inner).retain(|known| known != path);
        if let Ok(mounts) = self.mounts() {
            // SAFETY: the mount points are alive.
            unsafe { (self.call.gst_rtsp_mount_points_remove_factory)(mounts.pointer(), c_text(path).as_ptr()) };
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        unsafe extern "C" fn hang_up(_server: Pointer, _viewer: Pointer, _: Pointer) -> u32 {
            0
        }
        let [context, source] = self.handles.map(std::ptr::with_exposed_provenance_mut);
        self.is_stopping.store(true, Ordering::Release);
        // SAFETY: both are ours, and are freed once the thread that uses them has ended.
        unsafe {
            (self.call.g_source_destroy)(source);
            (self.call.gst_rtsp_server_client_filter)(self.server.pointer(), hang_up, null_mut());
            (self.call.g_main_context_wakeup)(context);
            drop(self.thread.take().map(std::thread::JoinHandle::join));
            (self.call.g_source_unref)(source);
            (self.call.g_main_context_unref)(context);
        }
    }
}
