/*
 * A stand-in for libnvidia-ml. $STANDIN_GPUS has a letter for each GPU:
 *
 *	e	an energy counter, power and utilisation, as from Volta on
 *	p	power only
 *	m	power only, and MIG slices 0 and 2
 *	n	no sensor
 *	l	lost: it gives no handle
 *
 * GPU N draws 100 * (N + 1) W. Its power reading is 1 W more, so that tests can tell which was
 * used. If the file $STANDIN_MILLIJOULES is named, it holds the energy counter instead.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6, DRIVER_NOT_LOADED = 9, GPU_IS_LOST = 15 };

static const char *gpus;
static const char slices[] = "s-s";

static unsigned watts(const char *gpu)
{
	return 100 * (gpu - gpus + 1);
}

int nvmlInit_v2(void)
{
	gpus = getenv("STANDIN_GPUS");
	return gpus ? SUCCESS : DRIVER_NOT_LOADED;
}

const char *nvmlErrorString(int error)
{
	return error == GPU_IS_LOST ? "GPU is lost" : "Driver Not Loaded";
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
	*count = strlen(gpus);
	return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const char **gpu)
{
	*gpu = &gpus[index];
	return **gpu == 'l' ? GPU_IS_LOST : SUCCESS;
}

int nvmlDeviceGetUUID(const char *gpu, char *uuid, unsigned size)
{
	if (*gpu == 's')
		snprintf(uuid, size, "MIG-standin-%d", (int)(gpu - slices));
	else
		snprintf(uuid, size, "GPU-standin-%d", (int)(gpu - gpus));
	return SUCCESS;
}

int nvmlDeviceGetMaxMigDeviceCount(const char *gpu, unsigned *count)
{
	*count = *gpu == 'm' ? strlen(slices) : 0;
	return SUCCESS;
}

int nvmlDeviceGetMigDeviceHandleByIndex(const char *gpu, unsigned index, const char **slice)
{
	*slice = &slices[index];
	return *gpu == 'm' && **slice == 's' ? SUCCESS : NOT_FOUND;
}

static int read_counter(const char *path, unsigned long long *millijoules)
{
	FILE *file = fopen(path, "re");
	char text[32];
	int status = file && fgets(text, sizeof(text), file) ? SUCCESS : GPU_IS_LOST;

	if (status == SUCCESS)
		*millijoules = strtoull(text, NULL, 10);
	if (file)
		fclose(file);
	return status;
}

int nvmlDeviceGetTotalEnergyConsumption(const char *gpu, unsigned long long *millijoules)
{
	const char *path = getenv("STANDIN_MILLIJOULES");
	struct timespec now;

	if (*gpu != 'e')
		return NOT_SUPPORTED;
	if (path)
		return read_counter(path, millijoules);
	clock_gettime(CLOCK_MONOTONIC, &now);
	*millijoules = (now.tv_sec * 1000000ull + now.tv_nsec / 1000) * watts(gpu) / 1000;
	return SUCCESS;
}

int nvmlDeviceGetPowerUsage(const char *gpu, unsigned *milliwatts)
{
	*milliwatts = (watts(gpu) + 1) * 1000;
	return *gpu == 'n' ? NOT_SUPPORTED : SUCCESS;
}

int nvmlDeviceGetUtilizationRates(const char *gpu, unsigned percent[2])
{
	percent[0] = 85;
	percent[1] = 10;
	return *gpu == 'e' ? SUCCESS : NOT_SUPPORTED;
}
