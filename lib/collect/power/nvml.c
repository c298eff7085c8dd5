/* NVIDIA GPUs. NVML comes with the driver, so it is loaded when needed and declared here. */
#include <dlfcn.h>
#include <math.h>

#include "collect/power/sensor.h"
#include "stream/power.h"

#define NVML_SUCCESS 0
#define NVML_UUID_SIZE 96

struct nvml_utilization {
	unsigned gpu, memory;
};

/* Every call returns NVML_SUCCESS or an error. Those after get_handle may be missing. */
struct nvml {
	int (*init)(void);
	const char *(*error_string)(int error);
	int (*get_count)(unsigned *count);
	int (*get_handle)(unsigned index, void **device);
	int (*get_uuid)(void *device, char *uuid, unsigned size);
	int (*get_energy)(void *device, unsigned long long *millijoules);
	int (*get_power)(void *device, unsigned *milliwatts);
	int (*get_utilization)(void *device, struct nvml_utilization *percent);
	int (*get_limit)(void *device, unsigned *milliwatts);
	int (*get_slice_count)(void *device, unsigned *count);
	int (*get_slice)(void *device, unsigned index, void **slice);
};

struct gpu_sensor {
	struct sensor sensor;
	struct nvml nvml;
	void *device;
};

/* The library stays loaded: it runs threads of its own, and the process is about to end anyway. */
static bool nvml_load(struct nvml *nvml, struct error *err)
{
	const char *path = getenv("PERFPIPE_NVML");
	void *library = dlopen(path && *path ? path : "libnvidia-ml.so.1", RTLD_NOW);

	if (!library) {
		error_set(err, "NVML cannot be loaded: %s", dlerror());
		return false;
	}
	*nvml = (struct nvml){
		.init = dlsym(library, "nvmlInit_v2"),
		.error_string = dlsym(library, "nvmlErrorString"),
		.get_count = dlsym(library, "nvmlDeviceGetCount_v2"),
		.get_handle = dlsym(library, "nvmlDeviceGetHandleByIndex_v2"),
		.get_uuid = dlsym(library, "nvmlDeviceGetUUID"),
		.get_energy = dlsym(library, "nvmlDeviceGetTotalEnergyConsumption"),
		.get_power = dlsym(library, "nvmlDeviceGetPowerUsage"),
		.get_utilization = dlsym(library, "nvmlDeviceGetUtilizationRates"),
		.get_limit = dlsym(library, "nvmlDeviceGetPowerManagementDefaultLimit"),
		.get_slice_count = dlsym(library, "nvmlDeviceGetMaxMigDeviceCount"),
		.get_slice = dlsym(library, "nvmlDeviceGetMigDeviceHandleByIndex"),
	};
	if (nvml->init && nvml->get_count && nvml->get_handle)
		return true;
	error_set(err, "NVML lacks the calls that list GPUs");
	return false;
}

static bool nvml_fail(const struct nvml *nvml, int status, struct error *err)
{
	return error_set(err, "NVML failed with error %d, %s", status,
			 nvml->error_string ? nvml->error_string(status)
					    : "which it does not explain");
}

static struct sensor_values gpu_read(struct sensor *sensor)
{
	const struct gpu_sensor *self = CONTAINER_OF(sensor, struct gpu_sensor, sensor);
	const struct nvml *nvml = &self->nvml;
	struct sensor_values values = { NAN, NAN, NAN };
	unsigned long long millijoules;
	unsigned milliwatts;
	struct nvml_utilization percent;

	if (nvml->get_energy && nvml->get_energy(self->device, &millijoules) == NVML_SUCCESS)
		values.joules = (double)millijoules / 1e3;
	if (nvml->get_power && nvml->get_power(self->device, &milliwatts) == NVML_SUCCESS)
		values.watts = milliwatts / 1e3;
	if (nvml->get_utilization && nvml->get_utilization(self->device, &percent) == NVML_SUCCESS)
		values.utilization = percent.gpu;
	return values;
}

static void gpu_free(struct sensor *sensor)
{
	free(CONTAINER_OF(sensor, struct gpu_sensor, sensor));
}

/* Puts "label - gpuN.uuid UUID" for a GPU, or with the @key "mig" for one of its slices. */
static void put_uuid(const struct nvml *nvml, void *device, unsigned index, const char *key,
		     struct sink *sink)
{
	AUTO_FREE char *name = xasprintf("gpu%u.%s", index, key);
	struct record rec = { .kind = RECORD_LABEL, .origin = sink->origin };
	char uuid[NVML_UUID_SIZE + 1] = "";

	if (!nvml->get_uuid || nvml->get_uuid(device, uuid, NVML_UUID_SIZE))
		return;
	rec.label = (struct label){ UNKNOWN, catalog_add_string(sink->cat, name),
				    catalog_add_string(sink->cat, uuid) };
	sink_put(sink, &rec);
}

/* CUDA knows a MIG slice only by its own UUID, and only the whole GPU has a sensor. */
static void put_uuids(const struct nvml *nvml, void *device, unsigned index, struct sink *sink)
{
	unsigned slices;
	void *slice;

	put_uuid(nvml, device, index, "uuid", sink);
	if (!nvml->get_slice_count || !nvml->get_slice || nvml->get_slice_count(device, &slices))
		return;
	for (unsigned i = 0; i < slices; i++)
		if (nvml->get_slice(device, i, &slice) == NVML_SUCCESS)
			put_uuid(nvml, slice, index, "mig", sink);
}

static double most_watts(const struct nvml *nvml, void *device)
{
	unsigned milliwatts;
	bool has_limit = nvml->get_limit && nvml->get_limit(device, &milliwatts) == NVML_SUCCESS;

	return power_most_gpu_watts(has_limit ? milliwatts / 1e3 : 0);
}

static void add_gpu(const struct nvml *nvml, unsigned index, struct sensors *to, struct sink *sink)
{
	AUTO_FREE struct gpu_sensor *gpu = xmalloc(sizeof(*gpu));
	struct error err;

	*gpu = (struct gpu_sensor){
		.sensor = { .source = power_gpu_source(sink->cat, index),
			    .read = gpu_read,
			    .free = gpu_free },
		.nvml = *nvml,
	};

	int status = nvml->get_handle(index, &gpu->device);

	if (status != NVML_SUCCESS) {
		nvml_fail(nvml, status, &err);
		sink_note(sink, "gpu%u is not measured: %s", index, err.message);
		return;
	}

	struct sensor_values values = gpu_read(&gpu->sensor);

	put_uuids(nvml, gpu->device, index, sink);
	if (isnan(values.joules) && isnan(values.watts)) {
		sink_note(sink,
			  "gpu%u is not measured: NVML gives neither its energy nor its power",
			  index);
		return;
	}
	gpu->sensor.most_watts = most_watts(nvml, gpu->device);
	vec_push(&to->list, &TAKE(gpu)->sensor);
}

bool nvml_find_sensors(struct sensors *to, struct sink *sink, struct error *why_none)
{
	size_t before = to->list.len;
	struct nvml nvml;
	unsigned count = 0;

	if (!nvml_load(&nvml, why_none))
		return false;

	int status = nvml.init() ?: nvml.get_count(&count);

	if (status != NVML_SUCCESS)
		return nvml_fail(&nvml, status, why_none);
	for (unsigned index = 0; index < count; index++)
		add_gpu(&nvml, index, to, sink);
	return to->list.len > before || error_set(why_none, "NVML has no GPU with a power sensor");
}
