;; The control functions, and the two ends of every frame. `template.rs` explains the notation.

;; These stand for globals and a memory of the module that the runtime is linked into.
(import "" "" (global $state (mut i32)))
(import "" "" (global $data (mut ptr)))
(import "" "" (global $stack_pointer (mut {STACK})))
(memory ptr 0)

;; Where the frames start if the buffer is a window (docs/abi.md), and 0 otherwise.
(global $floor (mut ptr) (ptr.const 0))

;; Engines seldom optimise the control functions, so with a buffer that has room they make no call.
(func $start_unwind (param $header ptr)
  (global.set $state (i32.const 1))
  (global.set $data (local.get $header))
  (global.set $floor (ptr.const 0))
  (if (ptr.ge_u (ptr.load (local.get $header)) (ptr.load offset={POINTER} (local.get $header)))
    (then (call $start_without_room)))
  (call $begin_stack) ;; [references]
)

(func $start_rewind (param $header ptr)
  (global.set $state (i32.const 2))
  (global.set $data (local.get $header))
  (global.set $floor (ptr.const 0))
  (if (ptr.ge_u (ptr.load (local.get $header)) (ptr.load offset={POINTER} (local.get $header)))
    (then (call $start_without_room))))

;; The buffer is full, has overflowed, or is the mark of a window.
(func $start_without_room
  (if (ptr.eq (ptr.const -1) (ptr.and (ptr.load (global.get $data)) (ptr.load offset={POINTER} (global.get $data))))
    (then
      (global.set $floor (ptr.add (global.get $data) (ptr.const 48)))
      (global.set $data (ptr.add (global.get $data) (ptr.const 16)))
      (if ({STACK}.ne ({STACK}.load offset=16 (global.get $data)) ({STACK}.const 0)) ;; [stack]
        (then (global.set $stack_pointer ({STACK}.load offset=16 (global.get $data))))) ;; [stack]
    ))
  (if (ptr.gt_u (ptr.load (global.get $data)) (ptr.load offset={POINTER} (global.get $data)))
    (then (call $trap_buffer_overflow))))

;; Serves as both stop functions. In the normal state there may be no buffer to check.
(func $stop
  (br_if 0 (i32.eqz (global.get $state)))
  (global.set $state (i32.const 0))
  (if (ptr.gt_u (ptr.load (global.get $data)) (ptr.load offset={POINTER} (global.get $data)))
    (then (call $trap_buffer_overflow)))
  (br_if 0 (ptr.eqz (global.get $floor))) ;; [stack]
  ({STACK}.store offset=16 (global.get $data) (global.get $stack_pointer)) ;; [stack]
)

;; Has the host empty or fill the window, if it is one. Returns whether it did.
(func $slide_window (result i32)
  (drop (br_if 0 (i32.const 0) (ptr.eqz (global.get $floor))))
  (i32.store offset=28 (global.get $data) (i32.const 1))
  (call $call_host (i32.load offset=24 (global.get $data)))
  (i32.eqz (i32.load offset=28 (global.get $data))))

;; Stands for the function that `call_host.rs` makes.
(func $call_host (param i32))

(func $get_state (result i32)
  (global.get $state))

;; `dispatch.rs` says why this is called. V8 would inline anything shorter.
(func $expect_rewind
  (if (i32.ne (global.get $state) (i32.const 2))
    (then (call $trap_caller_cannot_suspend) unreachable)))

;; Takes room for a chunk and returns its address, or -1 if it does not fit.
(func $push (param $size ptr) (result ptr) (local $at ptr) (local $next ptr)
  (block $no_room
    (local.set $next (ptr.add (local.tee $at (ptr.load (global.get $data))) (local.get $size)))
    (br_if $no_room (ptr.lt_u (local.get $next) (local.get $at)))
    (br_if $no_room (ptr.gt_u (local.get $next) (ptr.load offset={POINTER} (global.get $data))))
    (ptr.store (global.get $data) (local.get $next))
    (return (local.get $at)))
  (if (call $slide_window) (then (return (call $push (local.get $size)))))
  ;; The position moves on, so that the host can see how much room was needed, but it never wraps round.
  (ptr.store (global.get $data)
    (select (ptr.const -1) (local.get $next) (ptr.lt_u (local.get $next) (local.get $at))))
  (ptr.const -1))

(func $pop (param $size ptr) (result ptr) (local $top ptr)
  (if (ptr.lt_u (local.tee $top (ptr.load (global.get $data))) (ptr.add (global.get $floor) (local.get $size)))
    (then (local.set $top (call $top (local.get $size)))))
  (ptr.store (global.get $data) (local.tee $top (ptr.sub (local.get $top) (local.get $size))))
  (local.get $top))

;; The position, with at least `$size` bytes of frames in memory below it.
(func $top (param $size ptr) (result ptr)
  (if (i32.ne (global.get $state) (i32.const 2))
    (then (call $trap_called_while_unwinding)))
  (if (ptr.lt_u (ptr.load (global.get $data)) (ptr.add (global.get $floor) (local.get $size)))
    (then (drop (call $slide_window))))
  (ptr.load (global.get $data)))

;; A frame's last word names its function and site. It is inverted so that neither zero nor a
;; small pointer passes for one. Sites pass their numbers as 0, -1, 1, -2 and so on.
(func $push_head (param $site i32) (param $function i32) (param $size ptr) (result ptr)
  (local $at ptr) (local $top ptr)
  ;; It runs for every frame, often in code that is not optimised, so it seldom calls out.
  (local.set $top (ptr.add (local.tee $at (ptr.load (global.get $data))) (local.get $size)))
  (if (i32.or (ptr.lt_u (local.get $top) (local.get $at))
        (ptr.gt_u (local.get $top) (ptr.load offset={POINTER} (global.get $data))))
    (then
      (drop (br_if 1 (local.tee $at (call $push (local.get $size))) (ptr.eq (local.get $at) (ptr.const -1))))
      (local.set $top (ptr.add (local.get $at) (local.get $size)))))
  (ptr.store (global.get $data) (local.get $top))
  (local.set $site (i32.xor (i32.shl (local.get $site) (i32.const 1)) (i32.shr_s (local.get $site) (i32.const 31))))
  (i32.store (ptr.sub (local.get $top) (ptr.const 4))
    (i32.xor (i32.const -1) (i32.add (i32.mul (local.get $site) (i32.const {FUNCTIONS})) (local.get $function))))
  (call $write_handle (ptr.sub (local.get $top) (ptr.const 12))) ;; [references]
  (local.get $at))

;; The site that is being rewound to, for the heads of the regions on the way.
(global $site (mut i32) (i32.const 0))

;; Returns the site's number and the chunk's address. It runs for every frame, so it seldom calls out.
(func $pop_head (param $function i32) (param $size ptr) (result i32 ptr)
  (local $top ptr) (local $word i32) (local $site i32)
  (local.set $top (ptr.load (global.get $data)))
  (if (i32.or (i32.ne (global.get $state) (i32.const 2))
        (ptr.lt_u (local.get $top) (ptr.add (global.get $floor) (local.get $size))))
    (then (local.set $top (call $top (local.get $size)))))
  (local.set $word (i32.xor (i32.const -1) (i32.load (ptr.sub (local.get $top) (ptr.const 4)))))
  (local.set $site (i32.div_u (local.get $word) (i32.const {FUNCTIONS})))
  (if (i32.or (i32.ge_u (local.get $site) (i32.const {SITES}))
        (i32.ne (local.get $word) (i32.add (i32.mul (local.get $site) (i32.const {FUNCTIONS})) (local.get $function))))
    (then (call $trap_rewound_into_wrong_function)))
  (call $read_handle (ptr.sub (local.get $top) (ptr.const 12))) ;; [references]
  (ptr.store (global.get $data) (local.tee $top (ptr.sub (local.get $top) (local.get $size))))
  (global.set $site (local.get $site))
  (local.get $site)
  (local.get $top))

(func $next_function (result i32)
  (i32.rem_u (i32.xor (i32.const -1) (i32.load (ptr.sub (call $top (ptr.const 4)) (ptr.const 4))))
    (i32.const {FUNCTIONS})))

;; Holds the function that a suspended indirect call had entered, for the moment of calling it again.
(table $callee 1 1 funcref)

(table $pause 1 1 funcref)

(func $pause
  (if (i32.eqz (ref.is_null (table.get $pause (i32.const 0))))
    (then (call_indirect $pause (i32.const 0)))))

;; An engine's stack trace is the only error message that a module can give.
(func $trap_buffer_overflow unreachable)
(func $trap_rewound_into_wrong_function unreachable)
(func $trap_called_while_unwinding unreachable)
(func $trap_caller_cannot_suspend unreachable)
(func $trap_longjmp_to_returned_function unreachable)
(func $trap_suspended_in_legacy_handler unreachable)
