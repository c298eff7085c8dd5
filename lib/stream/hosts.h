/*
 * hosts.h - which records are of the same machine, the same process and the same GPU.
 *
 * Each gets a dense number from 0. Segments that name no host count as the first host that is
 * named, since perf's text says nothing of where it was recorded. Zeroed but for @cat is empty.
 */
#pragma once

#include "base/map.h"
#include "stream/record.h"

struct hosts {
	struct catalog *cat;
	VEC(uint32_t) of_origin; /* the host, plus 1 */
	struct map of_name;	 /* the same */
	struct intern processes;
	struct {
		name_id origin;
		int64_t pid;
		uint32_t process; /* plus 1 */
	} last;			  /* records come in long runs from one process */
	struct intern devices;
	VEC(name_id) uuids; /* of each device */
};

void hosts_fini(struct hosts *hosts);

uint32_t hosts_host(struct hosts *hosts, name_id origin);

uint32_t hosts_process(struct hosts *hosts, name_id origin, int64_t pid);
int64_t hosts_process_pid(const struct hosts *hosts, uint32_t process);

/*
 * A device is a GPU as one process numbers it, or with an unknown @pid as the machine does. The
 * numbers differ under CUDA_VISIBLE_DEVICES, where every rank's GPU is its device 0.
 */
struct device {
	int64_t host, pid, number;
};

uint32_t hosts_device(struct hosts *hosts, name_id origin, int64_t pid, int64_t number);

static inline const struct device *hosts_device_at(const struct hosts *hosts, uint32_t device)
{
	return (const void *)intern_key(&hosts->devices, device).ptr;
}

static inline uint32_t hosts_device_count(const struct hosts *hosts)
{
	return intern_count(&hosts->devices);
}

/* 0 if no label has given it. */
static inline name_id hosts_device_uuid(const struct hosts *hosts, uint32_t device)
{
	return device < hosts->uuids.len ? hosts->uuids.items[device] : 0;
}

/* The "gpuN.uuid" label that tells which GPU a device is. */
struct label hosts_uuid_label(struct catalog *cat, int64_t pid, int64_t number, struct slice uuid);

/* Whether @rec is a label whose key is "gpu", a @number and then @suffix. */
bool hosts_is_gpu_label(const struct catalog *cat, const struct record *rec, struct slice suffix,
			int64_t *number);

/* Learns from the first "gpuN.uuid" label of each device, and ignores any other record. */
void hosts_observe(struct hosts *hosts, const struct record *rec);

/*
 * For each device, the one that stands for its GPU: matched by UUID, or by number where a UUID is
 * missing. Labels come in any order, so call it after the last record. The caller frees it.
 */
uint32_t *hosts_match_devices(struct hosts *hosts);
