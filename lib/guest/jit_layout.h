/*
 * jit_layout.h - how a Node or a JVM that the command starts leaves its function names for perfrec.
 *
 * Each writes a perf map into the folder that the variable names, for as long as perfrec holds a
 * lock on that folder. Node will only write to /tmp, so a link there leads to the folder.
 */
#pragma once

#define JIT_FOLDER_VARIABLE "PERFPIPE_JIT"
#define JIT_MAP_NAME "perf-%d.map"
#define JIT_NODE_LINK "/tmp/" JIT_MAP_NAME
