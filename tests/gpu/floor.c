/* An injection library that turns on CUPTI's kernel activity and discards it: the least cost. */
#include <cupti_activity.h>
#include <stdlib.h>

#define BUFFER_BYTES (1 << 20)

static void CUPTIAPI buffer_requested(uint8_t **buffer, size_t *size, size_t *max_records)
{
	*buffer = malloc(BUFFER_BYTES);
	*size = BUFFER_BYTES;
	*max_records = 0;
}

static void CUPTIAPI buffer_completed(CUcontext context, uint32_t stream, uint8_t *buffer,
				      size_t size, size_t used)
{
	(void)context, (void)stream, (void)size, (void)used;
	free(buffer);
}

int InitializeInjection(void);

int InitializeInjection(void)
{
	if (cuptiActivityRegisterCallbacks(buffer_requested, buffer_completed) != CUPTI_SUCCESS ||
	    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) != CUPTI_SUCCESS)
		abort();
	return 1;
}
