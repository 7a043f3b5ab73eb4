;; Keeps the references of suspended stacks, which linear memory cannot hold.
;;
;; References lie in tables, one for each hierarchy, in blocks of 32 slots. The blocks of one stack
;; form a chain, and carry the stamp of the unwind that made it. Each frame holds a handle: the stamp,
;; and the cursor, which is the slot after the last one in use.
;;
;; A stack may be rewound many times, so rewinding frees nothing. It files the chain under the buffer
;; that it was rewound from, and the chain is freed when that buffer is used for another stack.
;;
;; Linked modules share a stack but not their control functions, so there each frame has a chain
;; of its own.

(global $cursor (export "cursor") (mut i32) (i32.const 0))
(global $stamp (export "stamp") (mut i32) (i32.const 0))
(global $last_stamp (export "last_stamp") (mut i32) (i32.const 0))
;; Blocks count from 1, so that 0 means none.
(global $block_count (export "block_count") (mut i32) (i32.const 0))
(global $free_blocks (export "free_blocks") (mut i32) (i32.const 0))

(func $begin_stack
  (global.set $cursor (i32.const 0))
  (drop (call $reclaim (call $key (global.get $data)))))

;; Two headers cannot overlap, so their addresses differ above the low bits. No key is 0.
(func $key (param $header ptr) (result i32)
  (i32.add (i32.wrap_ptr (ptr.shr_u (local.get $header) (ptr.const 3))) (i32.const 1)))

(func $push_slot (result i32) (local $previous i32) (local $block i32)
  (if (i32.eqz (i32.and (global.get $cursor) (i32.const 31)))
    (then
      (if (global.get $cursor)
        (then (local.set $previous (call $block_below (global.get $cursor))))
        (else
          (call $begin_stack) ;; [linked]
          (global.set $last_stamp (i32.add (global.get $last_stamp) (i32.const 1)))
          (global.set $last_stamp (i32.add (global.get $last_stamp) (i32.eqz (global.get $last_stamp))))
          (global.set $stamp (global.get $last_stamp))))
      (local.set $block (call $allocate))
      (call $set_field (local.get $block) (i32.const {STAMP}) (global.get $stamp))
      (call $set_field (local.get $block) (i32.const {PREVIOUS}) (local.get $previous))
      (call $set_field (local.get $block) (i32.const {NEXT}) (i32.const 0))
      (if (local.get $previous)
        (then (call $set_field (local.get $previous) (i32.const {NEXT}) (local.get $block))))
      (global.set $cursor (i32.shl (local.get $block) (i32.const 5)))))
  (global.get $cursor)
  (global.set $cursor (i32.add (global.get $cursor) (i32.const 1))))

(func $pop_slot (result i32) (local $slot i32) (local $block i32) (local $previous i32)
  (local.set $block (call $block_below (global.get $cursor)))
  (global.set $cursor (local.tee $slot (i32.sub (global.get $cursor) (i32.const 1))))
  (if (i32.eqz (i32.and (local.get $slot) (i32.const 31)))
    (then
      (if (local.tee $previous (call $field (local.get $block) (i32.const {PREVIOUS})))
        (then (global.set $cursor (i32.shl (i32.add (local.get $previous) (i32.const 1)) (i32.const 5))))
        (else
          (global.set $cursor (i32.const 0))
          (call $file (local.get $block))))))
  (local.get $slot))

(func $block_below (param $cursor i32) (result i32)
  (i32.shr_u (i32.sub (local.get $cursor) (i32.const 1)) (i32.const 5)))

;; The stamp is disguised so that other data is unlikely to pass for a handle.
(func $write_handle (param $at ptr)
  (i32.store (local.get $at) (global.get $cursor))
  (i32.store offset=4 (local.get $at) (i32.xor (global.get $stamp) (i32.const 0xa5c3_9e17)))
  (global.set $cursor (i32.const 0)) ;; [linked]
)

(func $load_handle (param $at ptr) (result i32 i32)
  (i32.load (local.get $at))
  (i32.xor (i32.load offset=4 (local.get $at)) (i32.const 0xa5c3_9e17)))

(func $read_handle (param $at ptr) (local $cursor i32) (local $stamp i32)
  (local.set $cursor (local.set $stamp (call $load_handle (local.get $at))))
  ;; The frame above may have left off exactly here, and was checked.
  (if (i32.or (i32.ne (local.get $cursor) (global.get $cursor)) (i32.ne (local.get $stamp) (global.get $stamp)))
    (then
      (if (local.get $cursor)
        (then
          (if (i32.eqz (call $is_live (local.get $cursor) (local.get $stamp)))
            (then (call $trap_references_already_freed)))))))
  (global.set $cursor (local.get $cursor))
  (global.set $stamp (local.get $stamp)))

(func $is_live (param $cursor i32) (param $stamp i32) (result i32) (local $block i32)
  (local.set $block (call $block_below (local.get $cursor)))
  (if (result i32)
    (i32.and (i32.ne (local.get $stamp) (i32.const 0))
      (i32.lt_u (i32.sub (local.get $block) (i32.const 1)) (global.get $block_count)))
    (then (i32.eq (call $field (local.get $block) (i32.const {STAMP})) (local.get $stamp)))
    (else (i32.const 0))))

;; Files a chain, which has been rewound to its first block, under the current buffer.
(func $file (param $first i32) (local $key i32)
  (br_if 0 (call $field (local.get $first) (i32.const {KEY})))
  (local.set $key (call $key (global.get $data)))
  (drop (call $reclaim (local.get $key))) ;; [!linked]
  (call $set_field (local.get $first) (i32.const {KEY}) (local.get $key))
  (call $set_field (local.get $first) (i32.const {SIBLING}) (call $word (call $bucket (local.get $key))))
  (call $set_word (call $bucket (local.get $key)) (local.get $first)))

;; The word that starts the list of the chains whose keys have this hash.
(func $bucket (param $key i32) (result i32)
  (i32.shr_u (i32.mul (local.get $key) (i32.const 0x9e37_79b9)) (i32.const 22)))

;; Frees the chains that are filed under a key, and returns whether there were any.
(func $reclaim (param $key i32) (result i32) (local $link i32) (local $first i32) (local $found i32)
  (drop (br_if 0 (i32.const 0) (i32.eqz (global.get $block_count))))
  (local.set $link (call $bucket (local.get $key)))
  (loop $chains
    (if (local.tee $first (call $word (local.get $link)))
      (then
        (if (i32.eq (call $field (local.get $first) (i32.const {KEY})) (local.get $key))
          (then
            (call $set_word (local.get $link) (call $field (local.get $first) (i32.const {SIBLING})))
            (call $set_field (local.get $first) (i32.const {KEY}) (i32.const 0))
            (call $free (local.get $first))
            (local.set $found (i32.const 1)))
          (else (local.set $link (call $field_word (local.get $first) (i32.const {SIBLING})))))
        (br $chains))))
  (local.get $found))

(func $release (param $header ptr) (local $top ptr) (local $block i32) (local $stamp i32) (local $other i32)
  (br_if 0 (call $reclaim (call $key (local.get $header))))
  ;; The stack has not been rewound from here, so its top frame leads to its chain.
  (local.set $top (ptr.load (local.get $header)))
  (br_if 0 (ptr.lt_u (local.get $top) (ptr.const 12)))
  (br_if 0 (ptr.gt_u (local.get $top) (ptr.load offset={POINTER} (local.get $header))))
  (local.set $block (local.set $stamp (call $load_handle (ptr.sub (local.get $top) (ptr.const 12)))))
  (br_if 0 (i32.eqz (call $is_live (local.get $block) (local.get $stamp))))
  (local.set $block (call $block_below (local.get $block)))
  (loop $to_first
    (if (local.tee $other (call $field (local.get $block) (i32.const {PREVIOUS})))
      (then (local.set $block (local.get $other)) (br $to_first))))
  (if (local.tee $other (call $field (local.get $block) (i32.const {KEY})))
    (then (drop (call $reclaim (local.get $other))))
    (else (call $free (local.get $block)))))

(func $free (param $first i32) (local $block i32) (local $next i32) (local $slot i32)
  (if (i32.eq (global.get $stamp) (call $field (local.get $first) (i32.const {STAMP})))
    (then (global.set $cursor (i32.const 0))))
  (local.set $next (local.get $first))
  (loop $blocks
    (local.set $slot (i32.shl (local.tee $block (local.get $next)) (i32.const 5)))
    (call $clear_extern (local.get $slot)) ;; [extern]
    (call $clear_func (local.get $slot)) ;; [func]
    (call $clear_any (local.get $slot)) ;; [any]
    (call $clear_exn (local.get $slot)) ;; [exn]
    (call $set_field (local.get $block) (i32.const {STAMP}) (i32.const 0))
    (br_if $blocks (local.tee $next (call $field (local.get $block) (i32.const {NEXT})))))
  (call $set_field (local.get $block) (i32.const {NEXT}) (global.get $free_blocks))
  (global.set $free_blocks (local.get $first)))

(func $allocate (result i32) (local $block i32)
  (if (local.tee $block (global.get $free_blocks))
    (then
      (global.set $free_blocks (call $field (local.get $block) (i32.const {NEXT})))
      (return (local.get $block))))
  (if (i32.eqz (global.get $block_count)) (then (call $create_words)))
  (global.set $block_count (i32.add (global.get $block_count) (i32.const 1)))
  (call $grow_words (i32.const {FIELDS}))
  (call $check_growth (table.grow $kept_extern (ref.null extern) (i32.const 32))) ;; [extern]
  (call $check_growth (table.grow $kept_func (ref.null func) (i32.const 32))) ;; [func]
  (call $check_growth (table.grow $kept_any (ref.null any) (i32.const 32))) ;; [any]
  (call $check_growth (table.grow $kept_exn (ref.null exn) (i32.const 32))) ;; [exn]
  (global.get $block_count))

(func $check_growth (param $old_size i32)
  (if (i32.eq (local.get $old_size) (i32.const -1)) (then (call $trap_reference_table_full))))

;; The bookkeeping needs numbers, and all of linear memory is the guest's. `digits.wat` or `halves.wat`
;; provides them as words. Words 0 to 1023 are the buckets, and the fields of the blocks follow.
(func $field_word (param $block i32) (param $field i32) (result i32)
  (i32.add (i32.mul (i32.sub (local.get $block) (i32.const 1)) (i32.const {FIELDS}))
    (i32.add (local.get $field) (i32.const 1024))))

(func $field (param $block i32) (param $field i32) (result i32)
  (call $word (call $field_word (local.get $block) (local.get $field))))

(func $set_field (param $block i32) (param $field i32) (param $value i32)
  (call $set_word (call $field_word (local.get $block) (local.get $field)) (local.get $value)))

(func $trap_references_already_freed unreachable)
(func $trap_reference_table_full unreachable)
