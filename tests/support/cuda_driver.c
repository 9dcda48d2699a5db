/* Stands in for libcuda.so.1, with the calls that list cards.
   PRETEND_CUDA is the driver's version, such as 12040. PRETEND_CARDS lists capabilities, such as
   86,120. PRETEND_STATUS is what cuInit answers, or "hang" or "crash". */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int cards[16], count;

static int numbers(const char *text, int *into) {
    int found = 0;
    for (char *end; found < 16; text = end + (*end == ',')) {
        into[found] = strtol(text, &end, 10);
        if (end == text) break;
        found++;
    }
    return found;
}

int cuInit(unsigned flags) {
    const char *status = getenv("PRETEND_STATUS"), *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (status && !strcmp(status, "hang")) pause();
    if (status && !strcmp(status, "crash")) _exit(139);
    if (status) return atoi(status);
    int all[16], chosen[16], total = numbers(getenv("PRETEND_CARDS"), all);
    int named = visible ? numbers(visible, chosen) : total;
    for (count = 0; count < named; count++) {
        int index = visible ? chosen[count] : count;
        if (index < 0 || index >= total) break;
        cards[count] = all[index];
    }
    return count ? 0 : 100;
}

int cuDriverGetVersion(int *version) { *version = atoi(getenv("PRETEND_CUDA")); return 0; }
int cuDeviceGetCount(int *answer) { *answer = count; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 24000000000; return 0; }

int cuDeviceGetName(char *name, int length, int device) {
    snprintf(name, length, "Card %d", cards[device]);
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == 75 ? cards[device] / 10 : cards[device] % 10;
    return attribute != 75 && attribute != 76;
}

int cuGetErrorName(int status, const char **name) {
    *name = status == 100 ? "CUDA_ERROR_NO_DEVICE"
          : status == 34  ? "CUDA_ERROR_STUB_LIBRARY"
          : status == 803 ? "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH" : NULL;
    return !*name;
}
