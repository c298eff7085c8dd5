/* gpu_names.h - the markers and events by which one GPU stage tells another what it saw. */
#pragma once

/* The stack of work or memory whose cause is not on record. */
#define MARKER_UNATTRIBUTED "[unattributed]"

/* Between the stack of a forward operation and the work of its autograd node. */
#define MARKER_BACKWARD "[autograd backward]"

/* Between the stack that replayed a graph and the one that captured the node. */
#define MARKER_CAPTURED "[captured]"

/* Between the stack that allocated unified memory and a migration of its pages. */
#define MARKER_MIGRATION "[page migration]"

/* The name of a range, on no thread, in which a process's GPUs ran work that was not recorded. */
#define MARKER_UNSEEN_GPU_WORK "[unseen GPU work]"

#define EVENT_GPU_OOM "gpu-oom"		  /* bytes of an allocation that failed */
#define EVENT_GPU_OOM_HELD "gpu-oom-held" /* bytes alive at a device's last such failure */

/* Counters with no time: each GPU's nanoseconds, from its first work to its last. */
#define QUANTITY_BUSY "busy"
#define QUANTITY_IDLE "idle"
#define QUANTITY_UNSEEN "unseen"

/* A label of a process whose launches include those that a graph captured, which have no work. */
#define LABEL_UNMARKED_CAPTURES "unmarked-captures"
