;; The control functions, and the two ends of every frame. `template.rs` explains the notation.

(func $start_unwind (param $header ptr)
  (call $start (i32.const 1) (local.get $header))
  (call $begin_stack) ;; [references]
)

(func $start_rewind (param $header ptr)
  (call $start (i32.const 2) (local.get $header)))

(func $start (param $new_state i32) (param $header ptr)
  (global.set $state (local.get $new_state))
  (global.set $data (local.get $header))
  (call $check_overflow))

;; Serves as both stop functions. In the normal state there may be no buffer to check.
(func $stop
  (if (global.get $state)
    (then
      (global.set $state (i32.const 0))
      (call $check_overflow))))

(func $get_state (result i32)
  (global.get $state))

(func $check_overflow
  (if (ptr.gt_u (ptr.load (global.get $data)) (ptr.load offset={POINTER} (global.get $data)))
    (then (call $trap_buffer_overflow))))

;; Takes room for a chunk and returns its address, or -1 if it does not fit. The position moves on
;; either way, so that the host can see how much room was needed, but it never wraps round.
(func $push (param $size ptr) (result ptr) (local $at ptr) (local $next ptr)
  (local.set $at (ptr.load (global.get $data)))
  (local.set $next (ptr.add (local.get $at) (local.get $size)))
  (if (ptr.lt_u (local.get $next) (local.get $at))
    (then
      (ptr.store (global.get $data) (ptr.const -1))
      (return (ptr.const -1))))
  (ptr.store (global.get $data) (local.get $next))
  (select (local.get $at) (ptr.const -1)
    (ptr.le_u (local.get $next) (ptr.load offset={POINTER} (global.get $data)))))

(func $pop (param $size ptr) (result ptr) (local $at ptr)
  (ptr.store (global.get $data) (local.tee $at (ptr.sub (ptr.load (global.get $data)) (local.get $size))))
  (local.get $at))

;; A frame's last word names its function and site. It is inverted so that neither zero nor a
;; small pointer passes for one.
(func $push_head (param $site i32) (param $function i32) (param $size ptr) (result ptr)
  (local $at ptr) (local $top ptr)
  (local.set $at (call $push (local.get $size)))
  (if (ptr.ne (local.get $at) (ptr.const -1))
    (then
      (local.set $top (ptr.add (local.get $at) (local.get $size)))
      (i32.store (ptr.sub (local.get $top) (ptr.const 4))
        (i32.xor (i32.const -1)
          (i32.add (i32.mul (local.get $site) (i32.const {FUNCTIONS})) (local.get $function))))
      (call $write_handle (ptr.sub (local.get $top) (ptr.const 12))) ;; [references]
    ))
  (local.get $at))

;; Returns the site's number and the chunk's address.
(func $pop_head (param $function i32) (param $size ptr) (result i32 ptr) (local $word i32)
  (local.set $word (call $next_word))
  (if (i32.ne (i32.rem_u (local.get $word) (i32.const {FUNCTIONS})) (local.get $function))
    (then (call $trap_rewound_into_wrong_function)))
  (call $read_handle (ptr.sub (ptr.load (global.get $data)) (ptr.const 12))) ;; [references]
  (i32.div_u (local.get $word) (i32.const {FUNCTIONS}))
  (call $pop (local.get $size)))

(func $next_function (result i32)
  (i32.rem_u (call $next_word) (i32.const {FUNCTIONS})))

(func $next_word (result i32) (local $word i32)
  (if (i32.ne (global.get $state) (i32.const 2))
    (then (call $trap_called_while_unwinding)))
  (local.set $word (i32.xor (i32.const -1) (i32.load (ptr.sub (call $pop (ptr.const 0)) (ptr.const 4)))))
  (if (i32.ge_u (local.get $word) (i32.const {WORDS}))
    (then (call $trap_rewound_into_wrong_function)))
  (local.get $word))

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
(func $trap_suspended_in_legacy_handler unreachable)
